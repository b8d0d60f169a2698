package bundle

import (
	"fmt"
	"io"
	"strings"

	"github.com/zeebo/xxh3"
)

// idEntry is the archive's entry with the bundle's id.
const idEntry = "id"

func shortID(sum uint64) string { return fmt.Sprintf("%08x", uint32(sum)) }

// newID goes by what the bundle is built from, since variants hold the paths of the machine that has built them.
// It is empty if one of those files has gone.
func (m *Manifest) newID() string {
	sum := xxh3.New()
	for _, source := range append([]Source{m.Source}, m.LibrarySources...) {
		if _, err := copyFile(sum, source.Path); err != nil {
			return ""
		}
	}
	_, _ = io.WriteString(sum, fmt.Sprint(m.Edges, m.Architecture)) // a hash takes all
	return shortID(sum.Sum64())
}

// ID is the same for bundles of the same program and libraries. One that has none stored goes by its own content.
func (b *Bundle) ID() string {
	var id strings.Builder
	if b.copy(&id, idEntry) == nil && id.Len() > 0 {
		return id.String()
	}
	for _, file := range b.archive.File {
		fmt.Fprintln(&id, file.CRC32)
	}
	return shortID(xxh3.HashString(id.String()))
}
