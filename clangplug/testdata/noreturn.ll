; ASan's unpoisoning of the stack before a call that does not return is dropped only if
; the runtime tracks every way out of the callee.
; PIPELINE: shadow

target triple = "x86_64-pc-linux-gnu"

; CHECK: @__sanshift_tracked.jumps = weak hidden global
; CHECK-NOT: @__sanshift_tracked.swaps

declare void @longjmp(ptr, i32) noreturn
declare void @__cxa_throw(ptr, ptr, ptr) noreturn
declare void @__cxa_unheard_of() noreturn
declare void @exit(i32) noreturn
declare void @foreign_noreturn() noreturn
declare void @foreign()
declare i32 @puts(ptr)
declare i32 @swapcontext(ptr, ptr)
declare void @qsort(ptr, i64, i64, ptr)

@handler = global ptr null

define void @jumps() noreturn sanitize_address {
  call void @longjmp(ptr null, i32 1)
  unreachable
}

define internal void @logs() sanitize_address {
  call i32 @puts(ptr null)
  ret void
}

define internal void @logs_and_jumps() noreturn sanitize_address {
  call void @logs()
  call void @longjmp(ptr null, i32 1)
  unreachable
}

define internal void @logs_and_exits() noreturn sanitize_address {
  call void @logs()
  call void @exit(i32 1)
  unreachable
}

define void @swaps() noreturn sanitize_address {
  call i32 @swapcontext(ptr null, ptr null)
  unreachable
}

define internal void @yields() sanitize_address {
  call i32 @swapcontext(ptr null, ptr null)
  ret void
}

define internal void @yields_and_jumps() noreturn sanitize_address {
  call void @yields()
  call void @longjmp(ptr null, i32 1)
  unreachable
}

define internal void @calls_foreign() noreturn sanitize_address {
  call void @foreign()
  call void @longjmp(ptr null, i32 1)
  unreachable
}

define internal void @calls_pointer() noreturn sanitize_address {
  %f = load ptr, ptr @handler
  call void %f()
  call void @longjmp(ptr null, i32 1)
  unreachable
}

define internal void @sorts() noreturn sanitize_address {
  call void @qsort(ptr null, i64 2, i64 1, ptr @foreign)
  call void @longjmp(ptr null, i32 1)
  unreachable
}

define internal void @assembly() noreturn sanitize_address {
  call void asm sideeffect "jmp *%rax", ""()
  unreachable
}

define internal void @unchecked() noreturn {
  call void @llvm.eh.sjlj.longjmp(ptr null)
  unreachable
}

define weak void @weak() noreturn sanitize_address {
  call void @longjmp(ptr null, i32 1)
  unreachable
}

; Each way out of these is tracked, or unpoisons the stack itself.

; CHECK-LABEL: define {{.*}}@before_longjmp(
; CHECK-NOT: call void @__asan_handle_no_return
define void @before_longjmp() sanitize_address {
  call void @longjmp(ptr null, i32 1)
  unreachable
}

; CHECK-LABEL: define {{.*}}@before_throw(
; CHECK-NOT: call void @__asan_handle_no_return
define void @before_throw() sanitize_address {
  call void @__cxa_throw(ptr null, ptr null, ptr null)
  unreachable
}

; CHECK-LABEL: define {{.*}}@before_jumps(
; CHECK-NOT: call void @__asan_handle_no_return
define void @before_jumps() sanitize_address {
  call void @jumps()
  unreachable
}

; CHECK-LABEL: define {{.*}}@before_logs_and_jumps(
; CHECK-NOT: call void @__asan_handle_no_return
define void @before_logs_and_jumps() sanitize_address {
  call void @logs_and_jumps()
  unreachable
}

; CHECK-LABEL: define {{.*}}@before_logs_and_exits(
; CHECK-NOT: call void @__asan_handle_no_return
define void @before_logs_and_exits() sanitize_address {
  call void @logs_and_exits()
  unreachable
}

; The linker decides for a function of another module.

; CHECK-LABEL: define {{.*}}@before_foreign_noreturn(
; CHECK: @__sanshift_tracked.foreign_noreturn
; CHECK: call void @__asan_handle_no_return
define void @before_foreign_noreturn() sanitize_address {
  call void @foreign_noreturn()
  unreachable
}

; CHECK-LABEL: define {{.*}}@before_cxa_unheard_of(
; CHECK: @__sanshift_tracked.__cxa_unheard_of
; CHECK: call void @__asan_handle_no_return
define void @before_cxa_unheard_of() sanitize_address {
  call void @__cxa_unheard_of()
  unreachable
}

; CHECK-LABEL: define {{.*}}@before_exit(
; CHECK: call void @__asan_handle_no_return
define void @before_exit() sanitize_address {
  call void @exit(i32 1)
  unreachable
}

; These may leave by a jump that is not tracked.

; CHECK-LABEL: define {{.*}}@before_swaps(
; CHECK-NOT: __sanshift_tracked
; CHECK: call void @__asan_handle_no_return
define void @before_swaps() sanitize_address {
  call void @swaps()
  unreachable
}

; CHECK-LABEL: define {{.*}}@before_yields_and_jumps(
; CHECK-NOT: __sanshift_tracked
; CHECK: call void @__asan_handle_no_return
define void @before_yields_and_jumps() sanitize_address {
  call void @yields_and_jumps()
  unreachable
}

; CHECK-LABEL: define {{.*}}@before_calls_foreign(
; CHECK-NOT: __sanshift_tracked
; CHECK: call void @__asan_handle_no_return
define void @before_calls_foreign() sanitize_address {
  call void @calls_foreign()
  unreachable
}

; CHECK-LABEL: define {{.*}}@before_calls_pointer(
; CHECK-NOT: __sanshift_tracked
; CHECK: call void @__asan_handle_no_return
define void @before_calls_pointer() sanitize_address {
  call void @calls_pointer()
  unreachable
}

; CHECK-LABEL: define {{.*}}@before_sorts(
; CHECK-NOT: __sanshift_tracked
; CHECK: call void @__asan_handle_no_return
define void @before_sorts() sanitize_address {
  call void @sorts()
  unreachable
}

; CHECK-LABEL: define {{.*}}@before_assembly(
; CHECK-NOT: __sanshift_tracked
; CHECK: call void @__asan_handle_no_return
define void @before_assembly() sanitize_address {
  call void @assembly()
  unreachable
}

; CHECK-LABEL: define {{.*}}@before_unchecked(
; CHECK-NOT: __sanshift_tracked
; CHECK: call void @__asan_handle_no_return
define void @before_unchecked() sanitize_address {
  call void @unchecked()
  unreachable
}

; CHECK-LABEL: define {{.*}}@before_weak(
; CHECK-NOT: __sanshift_tracked
; CHECK: call void @__asan_handle_no_return
define void @before_weak() sanitize_address {
  call void @weak()
  unreachable
}

; CHECK-LABEL: define {{.*}}@asan.module_ctor(
