// Package sandbox runs a program, the payload, cut off from the network and
// unable to write to the host, and proves the fences before the payload starts.
//
// The caller stays outside. [Start] launches bubblewrap with a small agent in
// it, which runs the probes, starts the payload and hands out sockets that are
// connected inside, so a client needs no relay. The agent is the calling
// binary, entered from this package's init: the importer's main function and
// tests never run in it, though the init functions of other packages may.
//
// There are two fences. [NetNS] is a network namespace with nothing but
// loopback. [IPFilter] is a filter on the payload's cgroup that passes only
// loopback traffic. Neither counts because it was configured: each has a
// [Proof], made of checks and of controls which show that the checks work.
//
// The sandbox keeps a measurement clean. It is not a jail for hostile code, and
// it does not hide the files that the user can read. The fences need Linux.
// Elsewhere proofs can be read, and a payload can be started unfenced.
//
// # What the payload gets
//
// It can write to the host only in [Config.Scratch] and [Config.Cache], and on its stdout and stderr; the rest is mounted
// read-only. Its environment is [Config.Env] alone, since bubblewrap and the agent start with an empty one. It has no
// capabilities, also when root starts it, so it cannot enter another user's private folder. Its only devices are the likes
// of /dev/null, the GPUs that are not hidden and their drivers' shared nodes, as far as they exist at the start:
// a driver cannot make them from inside.
//
// It cannot forge a proof: it inherits no descriptors, and cannot trace the agent or open the agent's memory or
// descriptors. It runs in another session, so the terminal's Ctrl-C does not reach it. The agent kills it and its descendants
// when the caller goes, even by SIGKILL. Those last two hold for an unfenced payload too, unless the agent is killed along with
// the caller.
//
// # Masked folders
//
// A read-only mount does not stop a connection to a socket. So /run, /var/run, /tmp, /var/tmp, /dev/shm, /var/spool,
// $XDG_RUNTIME_DIR and the folders of LXD and Incus are each replaced by a private, empty one. These show through, read-only:
//
//   - The payload's inputs, program and working folder, with the symbolic links that lead to them. Sockets and named
//     pipes that lie in an input at the start stay hidden. Naming a masked folder itself shows only the files directly in it.
//   - /run/nvidia-persistenced, /run/nvidia/driver, /run/opengl-driver and /run/current-system, sockets included.
//
// # The checks of a proof
//
// [NetNS] needs bubblewrap and user namespaces: the sysctl user.max_user_namespaces above 0 and, where it exists,
// kernel.unprivileged_userns_clone=1. On Ubuntu 24.04 and later it also needs the AppArmor profile that [RefusedError] gives.
//
//	own-namespace        the namespace inside is not the caller's
//	only-loopback        no other interface is up
//	no-routes            no route leads beyond loopback
//	canary-refused       a listener on the host's 127.0.0.1 refuses the inside
//	control-canary       that listener answers the caller
//	control-loopback     a listener inside answers the inside
//
// [IPFilter] passes only 127.0.0.0/8 and ::1. It needs root and cgroup v2, or a systemd system unit; in a user
// unit, systemd accepts IPAddressDeny= and does not enforce it. Its probe needs user namespaces or root.
//
//	udp4-denied          a datagram to 192.0.2.1 fails with EPERM
//	udp6-denied          so does one to 2001:db8::1, or the kernel has no IPv6
//	tcp4-unanswered      a listener on 192.0.2.1 does not answer
//	control-loopback     a listener on 127.0.0.1 does
//	control-same-cgroup  the probe ran in the sandbox's cgroup
//
// That probe runs in a throw-away network namespace, where it gives the two addresses to its own loopback
// interface. No probe sends a packet to a real interface or to another host.
//
// # Processes and cgroups
//
//	the caller
//	├─ bwrap
//	│  └─ agent          process 1 inside
//	│     └─ payload, and its children
//	└─ filter probe      only during a proof
//
// Where the user may make one, everything below the caller runs in a cgroup named benchrow-PID-START-RANDOM, under the
// caller's own. The payload's processes are read from it, or else from the tree below the agent. The filter belongs to the
// cgroup, so it stays in force if the caller dies. A killed caller leaves its cgroup behind, empty, for [Sweep].
//
// On Windows an unfenced payload ends with the caller as a job, and on macOS as a process group. There a descendant that leaves
// the group is ended only if the caller lives and saw it.
//
// # Tests
//
// The tests run real bubblewrap, cgroups and filters. A script stands in for AppArmor, a filtered cgroup for systemd, and
// made-up nodes for GPUs. [Config.Portable] runs the macOS launcher on Linux. This measures the start with both
// proofs, a dial and a round trip:
//
//	go test -run '^$' -bench . ./sandbox
package sandbox
