// Package once keeps a message from being repeated.
package once

import "sync"

// Each wraps a function so that it hears each message only the first time. It is as safe for concurrent use as that function.
func Each(tell func(message string)) func(message string) {
	var told sync.Map
	return func(message string) {
		if _, again := told.LoadOrStore(message, true); !again {
			tell(message)
		}
	}
}
