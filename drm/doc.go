// Package drm reads AMD and Intel GPUs on Linux, from the files that the amdgpu, i915 and xe drivers
// keep in sysfs and procfs. A [Driver] is a [residency.Driver], and gives an [energy.Meter].
//
// It needs neither cgo nor root, opens no device, and only ever reads. A file that cannot be read
// gives a missing value, never a zero. On other systems it finds no card.
//
// It has been tested on recorded files only, and not on a real card.
//
// # Memory
//
// A process's memory comes from its fdinfo: VRAM on an AMD card, VRAM and GTT on an APU, local memory on
// an Intel Arc, and system memory on an integrated Intel GPU. Only AMD gives free memory, which on an
// APU includes GTT. A client that several descriptors or processes share counts once. A process that holds
// under 16 MiB and does no work is not listed.
//
// On a discrete card a model is judged partial if over 64 MiB was evicted, or if GTT makes up what VRAM lacks.
// GTT that the engine chose for a small part of the model cannot be told from its host buffers.
//
// Only root sees other users' processes. Without root, their ROCm jobs are listed by what they asked for,
// except from a container; the rest show as memory with no owner, and only on AMD.
//
// # Activity
//
// Activity is the growth of a client's time on the graphics and compute engines. ROCm's work does not show
// there, so a ROCm neighbour is judged by its size and by the card's utilization.
//
// # Energy
//
// Energy comes from hwmon. A Radeon gives whole watts, which are taken as a mean over one second. An APU's
// sensor covers its CPU too, so its rows note energy-includes-cpu and are never compared with a discrete card's.
// An Arc has a counter: the card's, or the chip's if that one runs ahead. An integrated Intel GPU has no meter.
// Readings under 0.1 W or over 2,000 W count as failed, as does a counter of 0.
package drm
