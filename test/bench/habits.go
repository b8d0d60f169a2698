package main

import "strings"

func habitTargets() (all []target) {
	for habit := range strings.FieldsSeq("none threads pool dlopen iconv setrlimit start-up system unrewound") {
		all = append(all, target{
			name: habit, like: "habits", flags: []string{sources + "habits.c", "-pthread", "-ldl"}, args: []string{habit, "@@"}, seeds: texts("(a (b c))"),
		})
	}
	return all
}

func (b *bench) habits() error {
	r, err := interleave(b.runs, b.choose(habitTargets()...), []side{plainSide, defaultSide}, b.campaign)
	if err == nil && len(r.targets) > 0 {
		r.print("Habits", speed, times(plainSide), stability, checked, rewound)
	}
	return err
}
