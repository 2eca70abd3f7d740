// Package publish turns bundles into a static site that strangers can verify,
// and checks the signatures on such bundles.
//
// A published bundle is a redacted copy: its journal is aliased and its row is
// derived again, so the copy verifies by itself and states the same figures.
// Verifying shows that a record is consistent, and a signature shows who
// published it; neither shows that the publisher was honest. The package
// uploads nothing.
//
// # Steps
//
// [Site] takes these steps, and leaves no site if one fails or it is interrupted. The
// next call for the same place clears what a killed one left.
//
//  1. Verify each original.
//  2. Alias its journal and its other files, append a redacted event, and derive the row again.
//  3. Verify the copy, and check that its verdict, figures and finding codes equal the original's.
//  4. Scan every file for the names, UUIDs, addresses and secrets that were replaced.
//  5. Sign and zip.
//
// A copy is derived under today's rules. Where they change or withhold a figure of an
// older row, a note says superseded, with both values. A row of newer rules is refused.
// The copy lists only the kinds, aliases and counts of what was replaced. The time grows
// in step with the rows. Only a few bundles are in memory at a time, so each is read several
// times, and one that changes meanwhile is refused.
//
// [Options.Add] verifies the site's bundles, and skips rows that are there already. It
// never reuses an alias, so one machine has another in each batch. Rows that others have
// published may share an alias, so add each sender's separately. An older bundle, whose
// report has no link to the index, gets ROW.report.html beside it.
//
// # What is replaced
//
//	host-0      host names: the row's host, in URLs, in name@host, under keys such as hostname
//	user-0      user names: the row's user, in mail addresses, under keys such as user, and in
//	            /home/NAME, /Users/NAME and C:\Users\NAME, with any spaces in the name
//	/home-0     the row's home if it is another folder, such as /root
//	gpu-0       GPU UUIDs: in any case, with or without prefix and dashes, or cut short after GPU-
//	bus-0       PCI addresses, with a domain of any width
//	address-0   IPv4, IPv6 and MAC addresses; or loopback-0
//	port-0      ports after a host, or under a name such as --port; a JSON number becomes 0
//	secret-0    secrets, in the same places as when a row is recorded; a [secret] stays
//	key-0       SSH public keys
//	cgroup-0    benchrow's cgroups
//	uid-0       user ids in /run/user/N and systemd's units; the row's own field is removed
//	value-0     values of the environment that the allowlist does not pass
//
// The stat keys of pins are removed. A name, UUID, address or secret that is found once
// is then replaced wherever it stands, tags included, in every row of the site and always
// by the same alias. So is each part of a full name, outside the prompts and outputs. Two
// fields that differed stay different; if need be, the second gets ~2.
//
// The allowlist passes search paths, the locale, device lists, and engines' folders and
// addresses, which are redacted like any text. Variables of engines and runtimes (OLLAMA_,
// LLAMA_, GGML_, STRATA_, CUDA_, OMP_ and the like) pass if their value is a number or a
// word of up to 8 characters. Under a name that suggests a credential, only a switch or a
// number of up to 3 digits passes.
//
// # What stays
//
// A name that is very short or also an ordinary word (root, vm, a host named after its
// model) is replaced only where it stands as a name, and a note says so. The same holds,
// without a note, for a secret of under 6 characters or one such as "password". A secret
// with neither a telling name nor a known format is not recognised. Four dotted numbers
// stay if they read as a version: 0.1.40.3, cudnn-9.1.0.70, or the engine's own.
//
// A file that is not text cannot be redacted, and is left out with a note. An imported
// row's source is redacted like a log, so it no longer has the digest that the row names.
//
// # Texts
//
// Prompts and outputs are kept whole or left out whole, since their digests and counts are
// the evidence. [Options.NoTexts] also removes what could spell them: token ids, the
// engine's logs, errors of requests, messages that quote a text, and an imported row's
// source and its claims other than numbers. Digests, counts and the letters of a task's
// answers stay. So does a fidelity reference, which spells the replies to benchrow's own
// prompts and the template around them. Verifying then warns that it could not redo the
// digests, the recount and the letters.
//
// # Signatures
//
// Each SHA256SUMS is signed with ssh-keygen -Y in the namespace benchrow, as SHA256SUMS.sig.
// An original's signature is never copied. Without a file of signers, [CheckSignature]
// shows the fingerprint of the key. Where ssh-keygen is missing, a damaged signature may
// then be only a warning.
package publish
