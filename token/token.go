// Package token carries the token store, which keeps redzones as random words in
// the program's own memory. All of it runs inside the target; choose it with
// SANSHIFT_STORE=token or token-lite.
package token

import (
	"embed"

	"github.com/sanshift/sanshift/internal/bundle/traits"
	"github.com/sanshift/sanshift/internal/toolchain"
)

//go:embed child
var child embed.FS

// Tokens cannot poison the heap that lies far from any object, so neither store is complete.
func init() {
	toolchain.Register("token", child)
	sources := []string{"rbtree/child/tree.c", "token/child/*.c"}
	traits.Register(&traits.Variant{Name: "token", Role: traits.Store, Rank: 30, OnlySuspects: true, Pipeline: "token", Sources: sources})
	traits.Register(&traits.Variant{
		Name: "token-lite", Role: traits.Store, Rank: 31, Coarse: true, OnlySuspects: true, Pipeline: "token-lite", Sources: sources, Defines: []string{"-DTOKEN_LITE"},
	})
}
