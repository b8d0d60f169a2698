package link

import (
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sanshift/sanshift/clangplug/internal/files"
)

// tracedArchive is an archive that a link has taken members from.
type tracedArchive struct {
	// members are those not yet recorded, by base name. An archive may hold several of one name.
	members map[string][]files.NamedContent
	// remaining counts the members of each name that the linker has loaded and that are not yet recorded.
	remaining map[string]int
}

// member describes the member that a linker's trace names.
func (c *Capture) member(path, name string) (objects []*LinkedObject, err error) {
	archive, err := c.archive(path)
	if archive == nil {
		return nil, err
	}
	name = filepath.Base(name)
	candidates, known := archive.members[name]
	if !known {
		return nil, fmt.Errorf("the linker took %s from %s, which has no such member: build the archive again", name, path)
	}
	if len(candidates) == 0 {
		return nil, nil
	}
	take, lazy := []files.NamedContent{candidates[0]}, 0
	if len(candidates) > 1 {
		take, archive.members[name], lazy = chooseAmongSameName(candidates, archive.remaining[name], c.output.moduleIndex)
	} else {
		archive.members[name] = nil
	}
	archive.remaining[name]--
	for i, member := range take {
		described, err := c.describe(LinkedObject{Name: name, Archive: path, Lazy: i < lazy}, member.Content)
		if err != nil {
			return nil, err
		}
		objects = append(objects, described...)
	}
	return objects, nil
}

// chooseAmongSameName picks the member that a line of the trace means, when several have that name. The linker has
// loaded so many of them that are not yet recorded. Members with bitcode can be told apart: they were loaded if their
// module is in the output, and in that order. Members without cannot. If only some of those were loaded, all of them
// are taken first and counted as lazy, and the repeated link chooses among them again.
func chooseAmongSameName(members []files.NamedContent, loaded int, moduleIndex func(object []byte) (index int, ours bool)) (take, rest []files.NamedContent, lazy int) {
	var linked, foreign []files.NamedContent
	for _, member := range members {
		if index, ours := moduleIndex(member.Content); !ours {
			foreign = append(foreign, member)
		} else if index >= 0 {
			linked = append(linked, member)
		}
	}
	slices.SortStableFunc(linked, func(a, b files.NamedContent) int {
		first, _ := moduleIndex(a.Content)
		second, _ := moduleIndex(b.Content)
		return cmp.Compare(first, second)
	})
	if rest = slices.Concat(linked, foreign); len(rest) > loaded {
		take, rest, lazy = foreign, linked, len(foreign)
	}
	next := min(1, len(rest))
	return append(take, rest[:next]...), rest[next:], lazy
}

// moduleIndex finds an object's first module among ours, or gives -1. It also reports whether the object has bitcode.
func (c *Embedded) moduleIndex(object []byte) (index int, ours bool) {
	file, err := elf.NewFile(bytes.NewReader(object))
	if err != nil {
		return -1, false
	}
	embedded, err := ReadEmbedded("", file)
	if err != nil || len(embedded.Modules) == 0 {
		return -1, false
	}
	return slices.IndexFunc(c.Modules, func(m BitcodeModule) bool { return m.Digest == embedded.Modules[0].Digest }), true
}

// archive reads an archive once. It gives nil if the members are not to be recorded: for the omitted archive, and for
// a system archive in which no member has records.
func (c *Capture) archive(path string) (*tracedArchive, error) {
	if archive, seen := c.archives[path]; seen || path == c.Additions.Fallbacks {
		return archive, nil
	}
	c.archives[path] = nil
	content, err := os.ReadFile(path)
	if err != nil || (c.isSystem(path) && !bytes.Contains(content, []byte(RecordSection+"\x00"))) {
		return nil, err
	}
	members, err := files.ArchiveMembers(content, filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w: build it again", path, err)
	}
	archive := &tracedArchive{map[string][]files.NamedContent{}, map[string]int{}}
	for _, member := range members {
		name := filepath.Base(member.Name)
		archive.members[name] = append(archive.members[name], member)
	}
	for _, file := range c.trace.loaded {
		if file.member != "" && filepath.Clean(file.path) == path {
			archive.remaining[filepath.Base(file.member)]++
		}
	}
	c.archives[path] = archive
	return archive, nil
}
