package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// kin is a job, whose processes Windows ends when the caller's handle closes, however that happens.
type kin struct{ job windows.Handle }

func startKin(cmd *exec.Cmd) (_ *kin, err error) {
	k := &kin{}
	if k.job, err = windows.CreateJobObject(nil, nil); err != nil {
		return nil, fmt.Errorf("make a job for the payload: %w", err)
	}
	// It starts suspended, so that it has no child before it is in the job.
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NEW_PROCESS_GROUP}
	if err = cmd.Start(); err == nil {
		if err = k.adopt(cmd.Process.Pid); err != nil {
			_, _ = cmd.Process.Kill(), cmd.Wait() // the first error is the one that explains
			err = fmt.Errorf("put the payload into its job: %w", err)
		}
	}
	if err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

func (k *kin) adopt(pid int) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	set := windows.NewLazySystemDLL("kernel32.dll").NewProc("SetInformationJobObject")
	if ok, _, err := set.Call(uintptr(k.job), windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), unsafe.Sizeof(limits)); ok == 0 {
		return err
	}
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE|windows.PROCESS_SUSPEND_RESUME, false, uint32(pid))
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(process) }()
	if err := windows.AssignProcessToJobObject(k.job, process); err != nil {
		return err
	}
	if status, _, _ := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess").Call(uintptr(process)); status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

func (k *kin) pids() (pids []int, _ error) {
	var list struct {
		assigned, listed uint32
		ids              [1024]uintptr
	}
	// Call keeps the list from moving while Windows writes to it.
	query := windows.NewLazySystemDLL("kernel32.dll").NewProc("QueryInformationJobObject")
	if ok, _, err := query.Call(uintptr(k.job), windows.JobObjectBasicProcessIdList, uintptr(unsafe.Pointer(&list)), unsafe.Sizeof(list), 0); ok == 0 {
		return nil, err
	}
	for _, id := range list.ids[:list.listed] {
		pids = append(pids, int(id))
	}
	return pids, nil
}

func (k *kin) kill([]int) { _ = windows.TerminateJobObject(k.job, 1) }

func (k *kin) close() { _ = windows.CloseHandle(k.job) }

// askToEnd fails where there is no console.
func askToEnd(p *os.Process) error {
	return windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(p.Pid))
}

func exitOf(status syscall.WaitStatus) Exit { return Exit{Code: new(status.ExitStatus())} }
