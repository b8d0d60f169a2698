package symbols

import (
	"cmp"
	"debug/dwarf"
	"path/filepath"
	"slices"
	"strings"
)

// attrMIPSLinkageName is what DWARF before 4 has for dwarf.AttrLinkageName.
const attrMIPSLinkageName dwarf.Attr = 0x2007

// calls are the functions of a unit, and the calls that were inlined into them.
type calls struct {
	data *dwarf.Data
	// file is set if the data is of a split unit.
	file *mappedFile
	// spans are in the order of the entries, so the last that holds an address is the innermost.
	spans spans[*call]
	// isAmended is set if the unit has AmendedMark.
	isAmended bool
}

// call has a caller, and its place in that, only if it is inlined.
type call struct {
	entry              dwarf.Offset
	caller             *call
	file, line, column int
}

func number(e *dwarf.Entry, attribute dwarf.Attr, absent int) int {
	if value, ok := e.Val(attribute).(int64); ok {
		return int(value)
	}
	return absent
}

// readCalls walks the unit at an offset. A split unit's lists of ranges may count from a base that only its skeleton knows.
func readCalls(data *dwarf.Data, unit dwarf.Offset, base uint64) *calls {
	all, reader := &calls{data: data}, data.Reader()
	reader.Seek(unit)
	for around := []*call{nil}; ; {
		entry, err := reader.Next()
		if entry == nil || err != nil {
			return all
		}
		c := around[len(around)-1]
		switch entry.Tag {
		case 0:
			around = around[:len(around)-1]
		case dwarf.TagCompileUnit:
			compiler, _ := entry.Val(dwarf.AttrProducer).(string)
			all.isAmended = strings.Contains(compiler, AmendedMark)
		case dwarf.TagSubprogram:
			c = all.add(entry, nil, base)
		case dwarf.TagInlinedSubroutine:
			if c != nil {
				c = all.add(entry, c, base)
			}
		default:
		}
		if entry.Children {
			around = append(around, c)
		}
		if len(around) == 1 {
			return all
		}
	}
}

// add gives nil for a function that has no code.
func (all *calls) add(entry *dwarf.Entry, caller *call, base uint64) *call {
	ranges, _ := all.data.Ranges(entry) // those before a damaged one count
	c := &call{entry.Offset, caller, number(entry, dwarf.AttrCallFile, -1), number(entry, dwarf.AttrCallLine, 0), number(entry, dwarf.AttrCallColumn, 0)}
	before := len(all.spans)
	if entry.Val(dwarf.AttrRanges) == nil {
		base = 0
	}
	for _, r := range ranges {
		all.spans.add(base+r[0], base+r[1], c)
	}
	if caller == nil && len(all.spans) == before {
		return nil
	}
	return c
}

func (all *calls) at(address uint64) *call {
	for _, s := range slices.Backward(all.spans) {
		if s.begin <= address && address < s.end {
			return s.of
		}
	}
	return nil
}

// describe gathers a function's linkage name, short name and first line from its entry, and from those that it refers to.
func (all *calls) describe(c *call) (name, short string, startLine int) {
	const mostEntries = 16
	reader, queue := all.data.Reader(), []dwarf.Offset{c.entry}
	for i := 0; i < min(len(queue), mostEntries); i++ {
		reader.Seek(queue[i])
		entry, err := reader.Next()
		if entry == nil || err != nil {
			break
		}
		for _, field := range entry.Field {
			text, _ := field.Val.(string)
			switch offset, refers := field.Val.(dwarf.Offset); field.Attr {
			case dwarf.AttrLinkageName, attrMIPSLinkageName:
				name = cmp.Or(name, text)
			case dwarf.AttrName:
				short = cmp.Or(short, text)
			case dwarf.AttrDeclLine:
				startLine = cmp.Or(startLine, number(entry, field.Attr, 0))
			case dwarf.AttrAbstractOrigin, dwarf.AttrSpecification:
				if refers {
					queue = append(queue, offset)
				}
			default:
			}
		}
	}
	return name, short, startLine
}

// splitCalls reads the .dwo file of a skeleton of DWARF 5, if that is still there.
func (all *units) splitCalls(skeleton *dwarf.Entry) *calls {
	// debug/dwarf expects a split unit's tables to begin at offset 0, so their headers are cut off.
	const offsetsHead, rangesHead = 8, 12
	name, isSplit := skeleton.Val(dwarf.AttrDwoName).(string)
	if folder, _ := skeleton.Val(dwarf.AttrCompDir).(string); !filepath.IsAbs(name) {
		name = filepath.Join(folder, name)
	}
	if !isSplit {
		return nil
	}
	f := openFile(name)
	if f == nil {
		return nil
	}
	data := dataOf(func(name string) []byte {
		content, head := f.section(name+".dwo"), map[string]int{".debug_str_offsets": offsetsHead, ".debug_rnglists": rangesHead}[name]
		if name == ".debug_addr" {
			content, head = all.file.section(name), number(skeleton, dwarf.AttrAddrBase, 0)
		}
		return content[min(head, len(content)):]
	})
	if data == nil {
		return nil
	}
	for reader := data.Reader(); ; reader.SkipChildren() {
		entry, err := reader.Next()
		if entry == nil || err != nil {
			return nil
		}
		if entry.Tag == dwarf.TagCompileUnit {
			// gcc names the base in each list.
			base, _ := skeleton.Val(dwarf.AttrLowpc).(uint64)
			if producer, _ := entry.Val(dwarf.AttrProducer).(string); strings.HasPrefix(producer, "GNU ") {
				base = 0
			}
			split := readCalls(data, entry.Offset, base)
			split.file = f
			return split
		}
	}
}
