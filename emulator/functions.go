package emulator

import (
	"cmp"
	"debug/elf"
	"regexp"
	"slices"
	"strings"

	"github.com/sanshift/sanshift/internal/abi"
	"github.com/sanshift/sanshift/internal/bundle"
)

// The runtime takes the place of these. Of two names for one function, the one that allows more comes first.
var (
	allocatorFunctions = strings.Fields("malloc free calloc realloc reallocarray memalign aligned_alloc posix_memalign valloc pvalloc malloc_usable_size")
	// None of these depends on a locale, or on other state of a static program's own libc.
	stringFunctions = strings.Fields(`memmove memcpy mempcpy memset memcmp bcmp memchr memrchr rawmemchr memmem strlen strnlen strcpy stpcpy strncpy stpncpy
		strcat strncat strcmp strncmp strchr strchrnul strrchr strstr strspn strcspn strpbrk wcslen wcsnlen wcscpy wcscmp wcsncmp wcschr wcsrchr wmemchr wmemcmp wmemset`)
	// signalFunctions take glibc's own types, so they are replaced only if glibcFunction shows that the program has glibc.
	signalFunctions, glibcFunction = []string{"sigaction", "pthread_sigmask"}, []string{"_IO_un_link"}
)

// codeSymbol is a symbol of code. A Thumb function's address is odd.
type codeSymbol struct {
	name          string
	address, size uint64
	// room reaches to the next one.
	room            uint64
	chooses, hidden bool
}

// functionsOf lists them by address.
func functionsOf(file *elf.File) (all []codeSymbol) {
	own, _ := file.Symbols() // a stripped file has none
	exported, _ := file.DynamicSymbols()
	for _, s := range slices.Concat(own, exported) {
		kind := elf.ST_TYPE(s.Info)
		if (kind == elf.STT_FUNC || kind == elf.STT_GNU_IFUNC) && s.Section != elf.SHN_UNDEF && s.Value != 0 {
			all = append(all, codeSymbol{s.Name, s.Value, s.Size, s.Size, kind == elf.STT_GNU_IFUNC, elf.ST_BIND(s.Info) == elf.STB_LOCAL})
		}
	}
	return withRoom(all, own != nil)
}

// withRoom sorts functions, and notes how many bytes of each may be overwritten by a jump. The gap up to the next counts only
// if all functions are known, since only then is it padding.
func withRoom(all []codeSymbol, complete bool) []codeSymbol {
	const longestPadding = 15
	slices.SortStableFunc(all, func(a, b codeSymbol) int { return cmp.Compare(a.address, b.address) })
	var next uint64
	for i := len(all) - 1; i >= 0; i-- {
		f := &all[i]
		if i+1 < len(all) && all[i+1].address != f.address {
			next = all[i+1].address
		}
		// An odd distance is between Thumb's code and ARM's, or costs a byte that is not missed.
		if distance := (next - f.address) &^ 1; next != 0 && (distance < f.size || (complete && distance <= f.size+longestPadding)) {
			f.room = distance
		}
	}
	return all
}

// ownFunctions finds those with the names. One that only its own file sees counts if there is no other.
func ownFunctions(all []codeSymbol, wanted []string) (own []bundle.OwnFunction) {
	for _, name := range wanted {
		i := slices.IndexFunc(all, func(f codeSymbol) bool { return f.name == name && !f.hidden })
		if i < 0 {
			i = slices.IndexFunc(all, func(f codeSymbol) bool { return f.name == name })
		}
		if i >= 0 && !slices.ContainsFunc(own, func(f bundle.OwnFunction) bool { return f.Address == all[i].address }) {
			own = append(own, bundle.OwnFunction{Name: name, Address: all[i].address, Room: all[i].room, Chooses: all[i].chooses})
		}
	}
	return own
}

func names(own []bundle.OwnFunction, name string) bool {
	return slices.ContainsFunc(own, func(f bundle.OwnFunction) bool { return f.Name == name })
}

// scanner matches libc's functions that go through memory by words or vectors, and their forms for each processor.
var scanner = regexp.MustCompile(`^(__(GI_+|aeabi_)?)?((raw|w)?mem(r?chr|cmp(eq)?|mem|c?cpy|pcpy|move)|(st[rp]|wc[sp])(n?(len|cpy|cat|cmp|casecmp)|r?chr(nul)?|c?spn|pbrk|(case)?str|lcpy))(_\w+)?$`)

// readingAhead gives the code of those in a static program.
func readingAhead(all []codeSymbol) (spans []abi.Span) {
	for _, f := range all {
		match := scanner.FindStringSubmatch(f.name)
		// A longer name with the same start is libc's only if it is a reserved one.
		if match == nil || (match[1] == "" && match[len(match)-1] != "") {
			continue
		}
		span := abi.Span{Begin: f.address &^ 1, End: f.address&^1 + max(f.size, f.room)}
		if last := len(spans) - 1; last >= 0 && span.Begin <= spans[last].End {
			spans[last].End = max(spans[last].End, span.End)
		} else if span.End > span.Begin && len(spans) < abi.MaxLibcSpans-1 {
			spans = append(spans, span)
		}
	}
	return spans
}
