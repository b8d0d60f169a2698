// Package forksrv controls a bundle's children.
package forksrv

import (
	"embed"

	_ "github.com/sanshift/sanshift/internal/control"
	"github.com/sanshift/sanshift/internal/toolchain"
)

//go:embed child
var child embed.FS

func init() { toolchain.Register("forksrv", child) }
