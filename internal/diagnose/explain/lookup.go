package explain

import "github.com/sanshift/sanshift/internal/diagnose/symbols"

func (s *Symbolizer) path(module string) string {
	if module == s.program {
		return s.variant
	}
	return module
}

func (s *Symbolizer) module(name string) *symbols.Module {
	if s.modules[name] == nil {
		s.modules[name] = symbols.Open(s.path(name))
	}
	return s.modules[name]
}

// startOfFunction finds where the function around a site begins, in a module without symbols too.
func (s *Symbolizer) startOfFunction(at site) uint64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.module(at.module).Start(at.offset)
}
