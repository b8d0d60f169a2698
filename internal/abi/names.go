package abi

import (
	"cmp"
	"iter"
	"reflect"
	"regexp"
	"strings"
)

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z]{2})`)

// snake gives the C name. It drops "Raw", which in Go tells the runtime's record from what the parent makes of it.
func snake(name string) string {
	name = strings.ReplaceAll(strings.TrimPrefix(name, "Raw"), "GiB", "Gib")
	return strings.ToLower(wordStart.ReplaceAllString(name, "${1}${3}_${2}${4}"))
}

// AddressDefaults yields the name and the default of each of the AddressOptions.
func AddressDefaults() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for field := range reflect.TypeFor[AddressOptions]().Fields() {
			if !yield(snake(field.Name), cmp.Or(field.Tag.Get("default"), "0")) {
				return
			}
		}
	}
}

// AddressOptionsFrom asks for each option's value by its name.
func AddressOptionsFrom(valueOf func(name string) int) (o AddressOptions) {
	for field, value := range reflect.ValueOf(&o).Elem().Fields() {
		value.SetInt(int64(valueOf(snake(field.Name))))
	}
	return o
}
