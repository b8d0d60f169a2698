; A longjmp does not unpoison the whole stack, so the scopes around its setjmp must begin again.
; PIPELINE: calls

target triple = "x86_64-pc-linux-gnu"

declare void @escape(ptr)
declare i32 @_setjmp(ptr) returns_twice

; CHECK-LABEL: define {{.*}}@around_setjmp(
; CHECK: icmp ne i32 %again, 0
; CHECK: call void @__sanshift_mark(i64 {{.*}}, i64 0, i64 1)
; CHECK: call void @escape
define void @around_setjmp(ptr %landing) sanitize_address {
  %local = alloca i64
  call void @llvm.lifetime.start.p0(i64 8, ptr %local)
  %again = call i32 @_setjmp(ptr %landing)
  call void @escape(ptr %local)
  call void @llvm.lifetime.end.p0(i64 8, ptr %local)
  ret void
}

; CHECK-LABEL: define {{.*}}@after_setjmp(
; CHECK-NOT: icmp ne i32 %again
; CHECK: call void @escape
define void @after_setjmp(ptr %landing) sanitize_address {
  %local = alloca i64
  %again = call i32 @_setjmp(ptr %landing)
  call void @llvm.lifetime.start.p0(i64 8, ptr %local)
  call void @escape(ptr %local)
  call void @llvm.lifetime.end.p0(i64 8, ptr %local)
  ret void
}

; CHECK-LABEL: define {{.*}}@asan.module_ctor(
