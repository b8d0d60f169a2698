package files

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	// ArchiveMagic begins every archive that is not thin, and is by itself an empty one.
	ArchiveMagic     = "!<arch>\n"
	thinArchiveMagic = "!<thin>\n"
)

// NamedContent is the content of a file or of an archive's member.
type NamedContent struct {
	Name    string
	Content []byte
}

// ArchiveMembers returns the members of a GNU or BSD archive. A thin archive only names its members, which are then
// read relative to the folder.
func ArchiveMembers(archive []byte, folder string) (members []NamedContent, err error) {
	const headerSize = 60
	damaged := errors.New("the archive is damaged")
	thin := bytes.HasPrefix(archive, []byte(thinArchiveMagic))
	var longNames []byte
	for rest := archive[len(ArchiveMagic):]; len(rest) >= headerSize; {
		name := strings.TrimSpace(string(rest[:16]))
		size, err := strconv.Atoi(strings.TrimSpace(string(rest[48:58])))
		rest = rest[headerSize:]
		isTable := name == "/" || name == "//" || name == "/SYM64/"
		if at, err := strconv.Atoi(strings.Trim(name, "/ ")); err == nil && name[0] == '/' && at >= 0 && at < len(longNames) {
			long, _, _ := bytes.Cut(longNames[at:], []byte("\n"))
			name = string(long)
		}
		if !isTable {
			name = strings.TrimSuffix(name, "/")
		}
		if thin && !isTable {
			if !filepath.IsAbs(name) {
				name = filepath.Join(folder, name)
			}
			member, err := os.ReadFile(name)
			if err != nil {
				return nil, err
			}
			members = append(members, NamedContent{name, member})
			continue
		}
		if err != nil || size < 0 || size > len(rest) {
			return nil, damaged
		}
		if name == "//" {
			longNames = rest[:size]
		} else if !isTable {
			members = append(members, withBSDName(NamedContent{name, rest[:size]}))
		}
		rest = rest[min(size+size%2, len(rest)):]
	}
	return members, nil
}

// withBSDName decodes BSD's long names: "#1/N" says that the first N bytes of the content are the name.
func withBSDName(member NamedContent) NamedContent {
	number, isBSD := strings.CutPrefix(member.Name, "#1/")
	length, err := strconv.Atoi(number)
	if !isBSD || err != nil || length < 0 || length > len(member.Content) {
		return member
	}
	return NamedContent{strings.TrimRight(string(member.Content[:length]), "\x00"), member.Content[length:]}
}
