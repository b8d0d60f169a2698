// Package formats tests that what users have stored or scripted keeps working.
package formats

import (
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

func TestMain(m *testing.M) { kit.Main(m) }
