package libfuzzer

import (
	"os"
	"slices"
	"strings"
)

// flagNames are libFuzzer's, from LLVM 16 to 22. They only tell its command lines from a harness's own.
var flagNames = strings.Fields(`analyze_dict artifact_prefix cleanse_crash close_fd_mask collect_data_flow create_missing_dirs cross_over
	cross_over_uniform_dist data_flow_trace detect_leaks dict dump_coverage entropic entropic_feature_frequency_threshold
	entropic_number_of_rarest_features entropic_scale_per_exec_time error_exitcode exact_artifact_path exit_on_item exit_on_src_pos
	features_dir focus_function fork fork_corpus_groups handle_abrt handle_bus handle_fpe handle_ill handle_int handle_segv handle_term
	handle_trap handle_usr1 handle_usr2 handle_winexcept handle_xfsz help ignore_crashes ignore_ooms ignore_remaining_args ignore_timeouts
	jobs keep_seed len_control malloc_limit_mb max_len max_total_time merge merge_control_file merge_inner minimize_crash
	minimize_crash_internal_step mutate_depth mutation_graph_file only_ascii prefer_small print_corpus_stats print_coverage
	print_final_stats print_full_coverage print_funcs print_pcs purge_allocator_interval reduce_depth reduce_inputs reload
	report_slow_units rss_limit_mb runs seed seed_inputs set_cover_merge shrink shuffle stop_file timeout timeout_exitcode trace_malloc
	use_clang_coverage use_cmp use_counters use_memmem use_value_profile verbosity workers`)

// IsFlag reports whether an argument is one of libFuzzer's flags.
func IsFlag(arg string) bool {
	name, _, hasValue := strings.Cut(arg, "=")
	return hasValue && strings.HasPrefix(name, "-") && slices.Contains(flagNames, name[1:])
}

// inputsOf lists the folders and files, with those of -seed_inputs.
func inputsOf(args []string) (paths []string) {
	for _, arg := range args {
		list, isList := strings.CutPrefix(arg, "-seed_inputs=")
		if path, isFile := strings.CutPrefix(list, "@"); isList && isFile {
			text, _ := os.ReadFile(path) // libFuzzer refuses one that it cannot read
			list = string(text)
		}
		if isList {
			paths = append(paths, strings.Split(list, ",")...)
		} else if !strings.HasPrefix(arg, "-") {
			paths = append(paths, arg)
		}
	}
	return paths
}

// optionsOf leaves out the folders and files.
func optionsOf(args []string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !strings.HasPrefix(arg, "-") })
}
