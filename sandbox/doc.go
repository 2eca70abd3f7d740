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
package sandbox
