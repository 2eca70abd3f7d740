package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/benchrow/benchrow/internal/program"
)

// bubblewrapArgv returns the command line that runs the agent for cfg.
func bubblewrapArgv(cfg Config) ([]string, error) {
	path, err := program.Find(cmp.Or(cfg.Bubblewrap, "bwrap"))
	if err != nil {
		return nil, refuse(BubblewrapMissing, "bubblewrap was not found: "+err.Error(),
			"install it (apt install bubblewrap, dnf install bubblewrap, or bubblewrap from conda-forge) and put bwrap on PATH")
	}
	mounts, err := planMounts(cfg)
	if err != nil {
		return nil, err
	}
	return slices.Concat(
		[]string{
			path,
			"--unshare-net", "--unshare-pid", "--unshare-ipc",
			"--die-with-parent", "--new-session",
			// The kernel lets nothing inside kill or stop process 1.
			"--as-pid-1",
			// Started by root, bubblewrap would leave the payload root's capabilities.
			"--cap-drop", "ALL",
			"--ro-bind", "/", "/",
			"--proc", "/proc",
			// User 0 can write to these even without capabilities.
			"--ro-bind", "/proc/sys", "/proc/sys",
			"--ro-bind-try", "/proc/sysrq-trigger", "/proc/sysrq-trigger",
		},
		mounts,
		[]string{"--", agentPath, agentArg},
	), nil
}

// bubblewrapCure says what to do about bubblewrap's complaint.
func bubblewrapCure(path, complaint string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		path = real // AppArmor matches the file, not a link to it
	}
	apparmor, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
	mounts, _ := os.ReadFile("/proc/self/mounts")
	switch {
	case strings.Contains(complaint, "source path"):
		return "make that path readable by this user"
	case strings.Contains(complaint, "mount proc") && coveredInProc(mounts) != "":
		return "the kernel gives no fresh /proc while a container's runtime has mounted over " + coveredInProc(mounts) +
			"; run on the host, or unmount that in a container with CAP_SYS_ADMIN"
	case strings.Contains(complaint, "RTM_NEWADDR"), strings.HasPrefix(string(apparmor), "1") && os.Geteuid() != 0:
		return fmt.Sprintf("AppArmor restricts user namespaces, as on Ubuntu 24.04 and later: as root, write "+
			"`abi <abi/4.0>, profile benchrow-bwrap %q flags=(unconfined) { userns, }` to /etc/apparmor.d/benchrow-bwrap "+
			"and run `apparmor_parser -r /etc/apparmor.d/benchrow-bwrap`", path)
	}
	return "allow user namespaces (sysctl user.max_user_namespaces above 0 and, where it exists, " +
		"kernel.unprivileged_userns_clone=1); in a container, allow it to create namespaces and to mount /proc"
}

// coveredInProc lists the mounts that hide a part of /proc, as NVIDIA's runtime does with /proc/driver/nvidia.
func coveredInProc(mounts []byte) string {
	var covered []string
	for line := range strings.Lines(string(mounts)) {
		if fields := strings.Fields(line); len(fields) > 1 && strings.HasPrefix(fields[1], "/proc/") && fields[1] != "/proc/sys/fs/binfmt_misc" {
			covered = append(covered, fields[1])
		}
	}
	return strings.Join(covered, ", ")
}
