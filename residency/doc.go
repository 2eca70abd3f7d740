// Package residency answers whether a model will fit on a machine's graphics
// cards, and whether it really is on them.
//
// A benchmark uses it in this order:
//
//  1. [Read] a [Snapshot] from a [Driver], and [Choose] quiet cards.
//  2. [Admit] the model: an estimate, set against the limits.
//  3. Load the model, read again, and [Judge] where it is.
//  4. While it works, [Watch] its neighbours, and [Review] the posture.
//  5. Unload it, and see that its memory was [Released].
//
// [JudgePIDs] does the third step alone. Everything but the two functions that
// take a Driver is pure, so a recorded snapshot gives the same answer anywhere.
//
// The package never changes a card's settings, and has no driver of its own:
// packages nvml and drm are the real ones, and package residencytest has a fake.
//
// # Snapshots
//
// A snapshot has every card on the bus. A field that the driver will not give is absent, never zero, and is
// listed in [Card.Unreadable] with the reason. [Snapshot.Failed] tells a machine with no card from a driver that
// could not be asked, as without cgo, with mismatched versions or with a function missing.
//
// Under a grant, such as the CUDA_VISIBLE_DEVICES that Slurm sets, only those cards can be chosen. The grant's own
// numbers are read in the driver's order, which is that of the PCI bus. MIG slices are refused.
//
// # Admission
//
//	estimate = weights on the GPU + KV cache + headroom
//	KV cache = slots x sum over layers of
//	           (state + tokens x KV heads x (key length x key size + value length x value size))
//
// An element takes 32 bits in f32, 16 in f16 and bf16, 8.5 in q8_0, 6 in q5_1, 5.5 in q5_0, 5 in q4_1, and 4.5 in
// q4_0 and iq4_nl. So six layers with 8 KV heads of length 64 and ten with none, at 32,768 tokens in f16, make 384 MiB.
//
// A sliding window keeps only its own tokens and one micro-batch, latent attention one key and no value, a
// recurrent layer its state, and a layer that shares another's cache nothing.
//
// # The verdict
//
// [Judge] looks at what the engine's processes hold, and not at how that grew, so a server that was already loaded is
// judged alike. "Enough" is [DefaultLeastShare] of the expected bytes, on the allowed cards. "A context" is at most
// [DefaultContextBytes] on each card, and under a quarter of the expected bytes.
//
//	The processes hold         The engine says
//	                           whole    partial  cpu      nothing  there is none to ask
//	enough                     whole    partial  cpu (1)  unknown  whole (2)
//	less                       partial  partial  cpu      partial  partial
//	only a context             cpu      partial  cpu      cpu      cpu
//	nothing                    unknown  unknown  cpu      unknown  cpu
//	unreadable, or no GPU      unknown  partial  cpu      unknown  unknown
//	the driver was not reached unknown  partial  unknown  unknown  unknown
//
//	(1) unknown if they hold enough beyond a context
//	(2) unknown if a context could be all of it
//
// Over 64 MiB on a card that was not allowed is a [Judgement.Mismatch], and the verdict is then never whole.
//
// # Neighbours
//
// [Foreign] judges one reading, and a [Watch] a series. A neighbour competes if:
//
//   - it draws, and takes 15% of the card at full clocks;
//   - it only computes, and works at all or holds more than a context (256 MiB if its activity is unknown);
//   - the driver gives no activity for it or does not list it, and it takes 1 GiB more, or is the largest
//     such while the card is 40% busy and the engine rests;
//   - it is not listed at the start, and its memory is over 1 GiB and a quarter of the card, or three
//     quarters under WSL2 or on an APU.
//
// Without activity for each process, work that takes no memory and is over before the engine next rests goes unseen.
//
// In a container that does not share the host's pids, drivers before 545 give the host's pids. A process that
// could be the engine is then [ForeignProcess.MaybeOwn], and does not compete. Programs outside a container, and
// Windows' own under WSL2, show only as memory and utilization. With unified memory, only listed neighbours are seen.
//
// # Release
//
// Memory is released if the processes hold nothing, and no chosen card kept over 256 MiB that no visible process
// accounts for. It is held if the driver still lists one of the processes. It is unknown if a card kept memory with no
// visible owner, has a process that may be the engine, or could not be read.
package residency
