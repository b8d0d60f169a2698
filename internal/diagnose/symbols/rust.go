package symbols

import "regexp"

// RustSources matches the files of Rust's standard library, and of the crates that it is built with. Where those lie
// depends on who has built rustc, and on whether its sources are installed. Python can read the pattern too.
const RustSources = `^/(rustc/[0-9a-f]{40}|rust/deps|usr/src/rustc-[^/]+)/|/lib/rustlib/src/|(^|/)library/(std|core|alloc|panic_\w+)/src/.*\.rs$`

// IsOfRust reports whether a path is one of RustSources.
var IsOfRust = regexp.MustCompile(RustSources).MatchString
