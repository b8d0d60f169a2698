package campaign

import (
	"path/filepath"
	"testing"

	"github.com/sanshift/sanshift/test/kit"
)

// savedInputs returns the contents of the inputs that afl-fuzz has saved in the folders that match.
func savedInputs(t *testing.T, pattern ...string) (inputs []string) {
	paths, _ := filepath.Glob(filepath.Join(append(pattern, "id*")...))
	for _, path := range paths {
		inputs = append(inputs, kit.Read(t, path))
	}
	return inputs
}
