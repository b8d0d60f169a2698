// Package token carries the token store, which keeps redzones as random words in
// the program's own memory. All of it runs inside the target; choose it with
// SANSHIFT_STORE=token or token-lite.
package token

import (
	"embed"

	"github.com/sanshift/sanshift/internal/toolchain"
)

//go:embed child
var child embed.FS

func init() { toolchain.Register("token", child) }
