// Package tools tests the daemon, the pages, coverage and tuning.
package tools

import (
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

func TestMain(m *testing.M) { kit.Main(m) }
