package sandbox

import "runtime"

// Thread runs functions on one thread of the system, which ends when the channel is closed. A process that is to die with us has
// to be started on one, since PR_SET_PDEATHSIG fires when the forking thread ends.
type Thread chan func()

// NewThread starts one.
func NewThread() Thread {
	t := make(Thread)
	go func() {
		runtime.LockOSThread()
		for f := range t {
			f()
		}
	}()
	return t
}

// Do waits for the function.
func (t Thread) Do(f func()) {
	done := make(chan struct{})
	t <- func() {
		defer close(done)
		f()
	}
	<-done
}
