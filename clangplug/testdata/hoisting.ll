; A check of a fixed address in a loop's first block is made once, before the loop.
; PIPELINE: calls

target triple = "x86_64-pc-linux-gnu"

declare void @free(ptr)
declare void @declared_pure() memory(read) nounwind willreturn

define internal void @spins(i64 %n) memory(none) nounwind willreturn {
  br label %again
again:
  %stop = icmp eq i64 %n, 0
  br i1 %stop, label %out, label %again
out:
  ret void
}

; These run whenever the loop is entered.

; CHECK-LABEL: define {{.*}}@fixed(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK: {{^}}loop:
; CHECK-NOT: call {{.*}}@__sanshift_check(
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

; CHECK-LABEL: define {{.*}}@fixed_field(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK: {{^}}loop:
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @fixed_field(ptr %p, i64 %n) sanitize_address {
  br label %loop
loop:
  %i = phi i64 [ 0, %0 ], [ %next, %latch ]
  %f = getelementptr i8, ptr %p, i64 8
  %v = load i32, ptr %f
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %latch, label %done
latch:
  br label %loop
done:
  ret void
}

; CHECK-LABEL: define {{.*}}@after_safe_division(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK: {{^}}loop:
; CHECK-NOT: call {{.*}}@__sanshift_check(
define void @after_safe_division(ptr %p, i64 %n) sanitize_address {
  br label %loop
loop:
  %i = phi i64 [ 0, %0 ], [ %next, %latch ]
  %d = udiv i64 %i, 3
  %v = load i32, ptr %p
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %latch, label %done
latch:
  br label %loop
done:
  ret void
}

; These may not run, or may fail in a later iteration.

; CHECK-LABEL: define {{.*}}@moving(
; CHECK-NOT: call {{.*}}@__sanshift_check(
; CHECK: {{^}}loop:
; CHECK: call {{.*}}@__sanshift_check(
define void @moving(ptr %p, i64 %n) sanitize_address {
  br label %loop
loop:
  %i = phi i64 [ 0, %0 ], [ %next, %latch ]
  %at = getelementptr i32, ptr %p, i64 %i
  %v = load i32, ptr %at
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %latch, label %done
latch:
  br label %loop
done:
  ret void
}

; CHECK-LABEL: define {{.*}}@after_exit(
; CHECK-NOT: call {{.*}}@__sanshift_check(
; CHECK: {{^}}loop:
; CHECK: call {{.*}}@__sanshift_check(
define void @after_exit(ptr %p, i64 %n) sanitize_address {
  br label %loop
loop:
  %i = phi i64 [ 0, %0 ], [ %next, %latch ]
  %unused = add i64 %i, 2
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %latch, label %done
latch:
  %v = load i32, ptr %p
  br label %loop
done:
  ret void
}

; CHECK-LABEL: define {{.*}}@loop_frees(
; CHECK-NOT: call {{.*}}@__sanshift_check(
; CHECK: {{^}}loop:
; CHECK: call {{.*}}@__sanshift_check(
define void @loop_frees(ptr %p, i64 %n) sanitize_address {
  br label %loop
loop:
  %i = phi i64 [ 0, %0 ], [ %next, %latch ]
  %v = load i32, ptr %p
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %latch, label %done
latch:
  call void @free(ptr %p)
  br label %loop
done:
  ret void
}

; CHECK-LABEL: define {{.*}}@after_division(
; CHECK-NOT: call {{.*}}@__sanshift_check(
; CHECK: {{^}}loop:
; CHECK: call {{.*}}@__sanshift_check(
define void @after_division(ptr %p, i64 %n) sanitize_address {
  br label %loop
loop:
  %i = phi i64 [ 0, %0 ], [ %next, %latch ]
  %d = udiv i64 %i, %n
  %v = load i32, ptr %p
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %latch, label %done
latch:
  br label %loop
done:
  ret void
}

; CHECK-LABEL: define {{.*}}@after_callee_that_may_spin(
; CHECK-NOT: call {{.*}}@__sanshift_check(
; CHECK: {{^}}loop:
; CHECK: call {{.*}}@__sanshift_check(
define void @after_callee_that_may_spin(ptr %p, i64 %n) sanitize_address {
  br label %loop
loop:
  %i = phi i64 [ 0, %0 ], [ %next, %latch ]
  call void @spins(i64 %n)
  %v = load i32, ptr %p
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %latch, label %done
latch:
  br label %loop
done:
  ret void
}

; CHECK-LABEL: define {{.*}}@after_declared_pure(
; CHECK-NOT: call {{.*}}@__sanshift_check(
; CHECK: {{^}}loop:
; CHECK: call {{.*}}@__sanshift_check(
define void @after_declared_pure(ptr %p, i64 %n) sanitize_address {
  br label %loop
loop:
  %i = phi i64 [ 0, %0 ], [ %next, %latch ]
  call void @declared_pure()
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
