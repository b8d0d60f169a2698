package bundle

import (
	"fmt"
	"io"
	"strings"

	"github.com/zeebo/xxh3"
)

// idEntry is the archive's entry with the bundle's id.
const idEntry = "id"

// newID goes by what the bundle is built from, since variants hold the paths of the machine that has built them.
// A file that has gone counts by its path and time.
func (m *Manifest) newID() string {
	sum := xxh3.New()
	for _, source := range append([]Source{m.Source}, m.LibrarySources...) {
		if _, err := copyFile(sum, source.Path); err != nil {
			_, _ = fmt.Fprint(sum, source) // a hash takes all
		}
	}
	_, _ = io.WriteString(sum, fmt.Sprint(m.Edges, m.Architecture)) // a hash takes all
	return fmt.Sprintf("%08x", uint32(sum.Sum64()))
}

// ID is the same for bundles of the same program and libraries.
func (b *Bundle) ID() string {
	var id strings.Builder
	_ = b.copy(&id, idEntry) // damage shows when a variant is unpacked
	return id.String()
}
