; The program may replace what a shared library exports, so the library's own
; definition says nothing.
; PIPELINE: library

target triple = "x86_64-pc-linux-gnu"

@exported = constant [64 x i16] zeroinitializer
@hidden = hidden constant [64 x i16] zeroinitializer

declare void @longjmp(ptr, i32) noreturn

define void @exported_jump() noreturn sanitize_address {
  call void @longjmp(ptr null, i32 1)
  unreachable
}

define hidden void @hidden_jump() noreturn sanitize_address {
  call void @longjmp(ptr null, i32 1)
  unreachable
}

; CHECK-LABEL: define {{.*}}@exported_table(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @exported_table(i64 %x) sanitize_address {
  %i = and i64 %x, 63
  %at = getelementptr inbounds i16, ptr @exported, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@hidden_table(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @hidden_table(i64 %x) sanitize_address {
  %i = and i64 %x, 63
  %at = getelementptr inbounds i16, ptr @hidden, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@calls_exported(
; CHECK-NOT: __sanshift_tracked
; CHECK: call void @__asan_handle_no_return
define void @calls_exported() sanitize_address {
  call void @exported_jump()
  unreachable
}

; CHECK-LABEL: define {{.*}}@calls_hidden(
; CHECK-NOT: call void @__asan_handle_no_return
define void @calls_hidden() sanitize_address {
  call void @hidden_jump()
  unreachable
}

; CHECK-LABEL: define {{.*}}@asan.module_ctor(
