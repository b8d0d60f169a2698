// Package child carries the C that runs inside a target and that variants share.
// It exports nothing. README.md describes its modules.
package child

import (
	"embed"

	"github.com/sanshift/sanshift/internal/toolchain"
)

//go:embed */*.[ch] */*.def */*/*.[ch]
var sources embed.FS

func init() { toolchain.Register("child", sources) }
