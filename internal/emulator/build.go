package emulator

import "context"

type Options struct {
	Program, Output, Parent string
	Warn                    func(string)
}

func Build(context.Context, Options) error { return nil }
