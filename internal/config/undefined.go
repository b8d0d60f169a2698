package config

import (
	"maps"
	"slices"
	"strings"
)

// undefinedDefaults are the options of UBSAN_OPTIONS that decide what counts as a finding, with their values under a fuzzer.
var undefinedDefaults = ASan{"halt_on_error": "1", "silence_unsigned_overflow": "0", "suppressions": ""}

// UndefinedCheckOptions leaves in a list only those that differ from their defaults, so that it means the same in any folder.
func UndefinedCheckOptions(list string) string {
	options, _ := parseOptions("UBSAN_OPTIONS", undefinedDefaults, []string{list}) // UBSan refuses a wrong list
	var kept []string
	for _, name := range slices.Sorted(maps.Keys(undefinedDefaults)) {
		if value, isSet := options[name]; isSet && value != undefinedDefaults[name] {
			kept = append(kept, ASan{name: value}.String())
		}
	}
	return WithAbsolutePaths(strings.Join(kept, ":"))
}
