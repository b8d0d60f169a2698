package config

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// checkOptions are those of ASAN_OPTIONS that decide what our stores find, and not how they tell of it.
var checkOptions = strings.Fields(`detect_leaks detect_stack_use_after_return alloc_dealloc_mismatch new_delete_type_mismatch
	detect_container_overflow detect_odr_violation check_malloc_usable_size strict_memcmp redzone quarantine_size_mb max_uar_stack_size_log
	allocator_may_return_null max_allocation_size_mb hard_rss_limit_mb leak_check_at_exit check_initialization_order strict_init_order
	detect_invalid_pointer_pairs malloc_fill_byte max_malloc_fill_size free_fill_byte max_free_fill_size poison_array_cookie allow_user_poisoning
	report_globals replace_str replace_intrin allocator_frees_and_returns_null_on_realloc_zero fast_unwind_on_malloc suppressions
	strict_string_checks handle_ioctl max_redzone check_printf intercept_memcmp intercept_memmem intercept_send intercept_strchr intercept_strcmp
	intercept_strlen intercept_strndup intercept_strpbrk intercept_strspn intercept_strstr intercept_strtok`)

// CheckOptions leaves only those in a list, each with the value that counts.
func CheckOptions(list string) string {
	var kept []string
	for _, match := range asanOption.FindAllStringSubmatch(list, -1) {
		if slices.Contains(checkOptions, match[1]) {
			kept = append(slices.DeleteFunc(kept, func(option string) bool { return strings.HasPrefix(option, match[1]+"=") }), match[0])
		}
	}
	return WithAbsolutePaths(strings.Join(kept, ":"))
}

// ChecksBesides lists the options for checks in which two sets differ, with their values in the first.
func (a ASan) ChecksBesides(usual ASan) (options []string) {
	for _, name := range checkOptions {
		if a[name] != usual[name] {
			options = append(options, name+"="+a[name])
		}
	}
	return options
}

// WithAbsolutePaths gives a list of options that means the same in any folder.
func WithAbsolutePaths(list string) string {
	return asanOption.ReplaceAllStringFunc(list, func(option string) string {
		path, isPath := strings.CutPrefix(option, "suppressions=")
		if path = strings.Trim(path, `"'`); !isPath || path == "" {
			return option
		}
		path, _ = filepath.Abs(path) // without a working folder the file is not found either
		return `suppressions="` + path + `"`
	})
}

// LibFuzzerFlag is the number that libFuzzer takes for one of its flags, or 0.
func LibFuzzerFlag(flags []string, name string) (value int) {
	for _, flag := range flags {
		if text, found := strings.CutPrefix(flag, "-"+name+"="); found {
			value, _ = strconv.Atoi(text)
		}
	}
	return max(value, 0)
}
