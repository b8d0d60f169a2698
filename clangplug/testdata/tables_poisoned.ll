; A module that poisons memory by hand may poison its constants.
; PIPELINE: calls

target triple = "x86_64-pc-linux-gnu"

@of64 = internal constant [64 x i16] zeroinitializer

declare void @__asan_poison_memory_region(ptr, i64)

; CHECK-LABEL: define {{.*}}@masked(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @masked(i64 %x) sanitize_address {
  %i = and i64 %x, 63
  %at = getelementptr inbounds i16, ptr @of64, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@asan.module_ctor(
