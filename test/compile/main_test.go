// Package compile tests the compilers, links and installing.
package compile

import (
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

func TestMain(m *testing.M) { kit.Main(m) }
