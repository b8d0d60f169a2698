; A program that carries on after a report must report each bad access again.
; PIPELINE: calls

target triple = "x86_64-pc-linux-gnu"

; CHECK-LABEL: define {{.*}}@inside_earlier(
; CHECK-COUNT-2: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @inside_earlier(ptr %p, i1 %c) sanitize_address {
  %a = load i64, ptr %p
  %q = getelementptr i8, ptr %p, i64 7
  %b = load i8, ptr %q
  ret void
}

; CHECK-LABEL: define {{.*}}@fixed(
; CHECK-NOT: call {{.*}}@__sanshift_check(
; CHECK: {{^}}loop:
; CHECK: call {{.*}}@__sanshift_check(
define void @fixed(ptr %p, i64 %n) sanitize_address {
  br label %loop
loop:
  %i = phi i64 [ 0, %0 ], [ %next, %latch ]
  %v = load i32, ptr %p
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %latch, label %done
latch:
  br label %loop
done:
  ret void
}

; CHECK-LABEL: define {{.*}}@asan.module_ctor(

!llvm.module.flags = !{!0}
!0 = !{i32 7, !"sanshift.recover", i32 1}
