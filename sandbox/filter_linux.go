package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// direction is one way that packets travel, with the place in each IP header of
// the address at the far end.
type direction struct {
	attach           ebpf.AttachType
	offset4, offset6 int32
}

// attachFilter makes group drop every packet that is not to or from loopback.
func attachFilter(group *cgroup) error {
	for _, d := range []direction{
		{ebpf.AttachCGroupInetEgress, 16, 24}, // the destination
		{ebpf.AttachCGroupInetIngress, 12, 8}, // the source
	} {
		err := attachProgram(group, d)
		if errors.Is(err, unix.EPERM) {
			// The library's own text blames the limit on locked memory.
			return errors.New("attaching one needs root, or CAP_BPF and CAP_NET_ADMIN")
		}
		if err != nil {
			return fmt.Errorf("attaching one failed: %w", err)
		}
	}
	return nil
}

func attachProgram(group *cgroup, d direction) error {
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Name:         "benchrow_lo",
		Type:         ebpf.CGroupSKB,
		AttachType:   d.attach,
		License:      "MIT",
		Instructions: loopbackOnly(d),
	})
	if err != nil {
		return err
	}
	defer program.Close()
	// A BPF link would end with the supervisor, and open the fence. Attached this
	// way, the program lasts as long as the cgroup.
	return link.RawAttachProgram(link.RawAttachProgramOptions{
		Target:  int(group.dir.Fd()),
		Program: program,
		Attach:  d.attach,
		Flags:   unix.BPF_F_ALLOW_MULTI,
	})
}

// loopbackOnly is a program that passes 127.0.0.0/8 and ::1, and drops the rest.
func loopbackOnly(d direction) asm.Instructions {
	const (
		packet = asm.R6
		buffer = -16 // on the stack
	)
	// fetch copies bytes of the packet to the buffer, and the first of them to R0.
	fetch := func(offset, size int32) asm.Instructions {
		return asm.Instructions{
			asm.Mov.Reg(asm.R1, packet),
			asm.Mov.Imm(asm.R2, offset),
			asm.Mov.Reg(asm.R3, asm.RFP),
			asm.Add.Imm(asm.R3, buffer),
			asm.Mov.Imm(asm.R4, size),
			asm.FnSkbLoadBytes.Call(),
			asm.JNE.Imm(asm.R0, 0, "drop"),
			asm.LoadMem(asm.R0, asm.RFP, buffer, asm.Byte),
		}
	}
	lastWord := int32(binary.NativeEndian.Uint32([]byte{0, 0, 0, 1}))

	program := asm.Instructions{asm.Mov.Reg(packet, asm.R1)}
	program = append(program, fetch(0, 1)...)
	program = append(program,
		asm.RSh.Imm(asm.R0, 4), // the IP version
		asm.JEq.Imm(asm.R0, 6, "ipv6"),
		asm.JNE.Imm(asm.R0, 4, "drop"),
	)
	program = append(program, fetch(d.offset4, 1)...)
	program = append(program, asm.JEq.Imm(asm.R0, 127, "pass"), asm.Ja.Label("drop"))
	ipv6 := fetch(d.offset6, 16)
	ipv6[0] = ipv6[0].WithSymbol("ipv6")
	program = append(program, ipv6...)
	for i, word := range []int32{0, 0, 0, lastWord} {
		program = append(program,
			asm.LoadMem(asm.R0, asm.RFP, int16(buffer+4*i), asm.Word),
			asm.JNE.Imm(asm.R0, word, "drop"),
		)
	}
	return append(program,
		asm.Mov.Imm(asm.R0, 1).WithSymbol("pass"), asm.Return(),
		asm.Mov.Imm(asm.R0, 0).WithSymbol("drop"), asm.Return(),
	)
}
