// Package check gives one answer for a path under a policy, as `benchrow verify` does. The path is a bundle's
// folder or zip, a lone row.json, or a row in a reference format. It shows that a row follows from its
// evidence, and who signed it, not that its publisher was honest.
//
// # What each path gets
//
//   - A bundle is checked by [row.Verify]: checksums, stray files, schemas, duplicate
//     keys, that the row follows from the journal, and answer keys. So is its signature,
//     if it has one. A zip holds one bundle, at its top or in a folder at any depth.
//   - A lone row.json is held against its schema and its own arithmetic, and gets the
//     warning evidence-absent. Its verdict is only the one that it states.
//   - A row in a reference format gets [legacy.Audit], and has no verdict.
//   - A log of Strata gets nothing; `strata-row inspect` reads those.
//
// [Policy.RequireValid] demands the verdict valid under the row's own rules and under
// today's, and that no answer key is in doubt. A depth of [Demands] counts only if its
// prompts are at least half that long. A row of newer rules is not checked, and so is
// not consistent.
//
// # The command's output
//
// Paths are checked in parallel and printed in order, and one that cannot be read does
// not stop the others. Findings that are alike are printed as one; the JSON lists each.
// In Markdown, all text from a row stands in code spans.
//
// The JSON of one path is a [Result], with the keys of [About] among its own. Several
// paths, a site or a sweep's folder give {"ok": ..., "results": [...]}.
package check
