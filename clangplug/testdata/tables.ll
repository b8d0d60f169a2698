; A load from a constant table needs no check if the index cannot leave it.
; PIPELINE: calls

target triple = "x86_64-pc-linux-gnu"

@of64 = internal constant [64 x i16] zeroinitializer
@of256 = constant [256 x i16] zeroinitializer
@variable = global [64 x i16] zeroinitializer
@weak = weak constant [64 x i16] zeroinitializer
@inline = linkonce_odr constant [64 x i16] zeroinitializer
@foreign = external constant [64 x i16]

declare zeroext i8 @byte()

; These are bounded by the machine.

; CHECK-LABEL: define {{.*}}@masked(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @masked(i64 %x) sanitize_address {
  %i = and i64 %x, 63
  %at = getelementptr inbounds i16, ptr @of64, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@loaded_byte(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @loaded_byte(ptr %p) sanitize_address {
  %b = load i8, ptr %p, !nosanitize !{}
  %i = zext i8 %b to i64
  %at = getelementptr inbounds i16, ptr @of256, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@truncated(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @truncated(i32 %x) sanitize_address {
  %b = trunc i32 %x to i8
  %i = zext i8 %b to i64
  %at = getelementptr inbounds i16, ptr @of256, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@top_byte(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @top_byte(i32 %x) sanitize_address {
  %t = lshr i32 %x, 24
  %i = zext nneg i32 %t to i64
  %at = getelementptr inbounds i16, ptr @of256, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@crc_step(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @crc_step(i64 %crc, ptr %p) sanitize_address {
  %b = load i8, ptr %p, !nosanitize !{}
  %w = zext i8 %b to i64
  %t = lshr i64 %crc, 56
  %i = xor i64 %t, %w
  %at = getelementptr inbounds i16, ptr @of256, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@remainder(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @remainder(i64 %x) sanitize_address {
  %i = urem i64 %x, 60
  %at = getelementptr inbounds i16, ptr @of64, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@capped(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @capped(i64 %x) sanitize_address {
  %i = call i64 @llvm.umin.i64(i64 %x, i64 63)
  %at = getelementptr inbounds i16, ptr @of64, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@either(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @either(i1 %c, i64 %x) sanitize_address {
  %m = and i64 %x, 31
  %i = select i1 %c, i64 %m, i64 63
  %at = getelementptr inbounds i16, ptr @of64, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@masked_after_overflow(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @masked_after_overflow(i32 %x) sanitize_address {
  %s = add nsw i32 %x, 1
  %m = and i32 %s, 63
  %i = zext nneg i32 %m to i64
  %at = getelementptr inbounds i16, ptr @of64, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; These can leave the table.

; CHECK-LABEL: define {{.*}}@mask_too_wide(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @mask_too_wide(i64 %x) sanitize_address {
  %i = and i64 %x, 64
  %at = getelementptr inbounds i16, ptr @of64, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@load_too_wide(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i32 @load_too_wide(i64 %x) sanitize_address {
  %i = and i64 %x, 63
  %at = getelementptr inbounds i16, ptr @of64, i64 %i
  %v = load i32, ptr %at
  ret i32 %v
}

; CHECK-LABEL: define {{.*}}@signed_byte(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @signed_byte(i32 %x) sanitize_address {
  %b = trunc i32 %x to i8
  %i = sext i8 %b to i64
  %at = getelementptr inbounds i16, ptr @of256, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@below_start(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @below_start(i64 %x) sanitize_address {
  %m = and i64 %x, 31
  %i = add i64 %m, -1
  %at = getelementptr inbounds i16, ptr @of256, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; These are bounded only by a promise.

; CHECK-LABEL: define {{.*}}@trailing_zeros(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @trailing_zeros(i64 %x) sanitize_address {
  %i = call i64 @llvm.cttz.i64(i64 %x, i1 true)
  %at = getelementptr inbounds i16, ptr @of64, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@leading_zeros(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @leading_zeros(i64 %x) sanitize_address {
  %i = call i64 @llvm.ctlz.i64(i64 %x, i1 true)
  %at = getelementptr inbounds i16, ptr @of64, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@narrow_argument(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @narrow_argument(i8 zeroext %b) sanitize_address {
  %i = zext i8 %b to i64
  %at = getelementptr inbounds i16, ptr @of256, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@bool_argument(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @bool_argument(i1 zeroext %b) sanitize_address {
  %i = zext i1 %b to i64
  %at = getelementptr inbounds i16, ptr @of64, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@narrow_result(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @narrow_result() sanitize_address {
  %b = call zeroext i8 @byte()
  %i = zext i8 %b to i64
  %at = getelementptr inbounds i16, ptr @of256, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@bool_in_memory(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @bool_in_memory(ptr %p) sanitize_address {
  %b = load i8, ptr %p, !range !{i8 0, i8 2}, !nosanitize !{}
  %t = trunc i8 %b to i1
  %i = zext i1 %t to i64
  %at = getelementptr inbounds i16, ptr @of64, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@from_float(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @from_float(double %d) sanitize_address {
  %b = fptoui double %d to i8
  %i = zext i8 %b to i64
  %at = getelementptr inbounds i16, ptr @of256, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@range_attribute(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @range_attribute(i64 range(i64 0, 64) %i) sanitize_address {
  %at = getelementptr inbounds i16, ptr @of64, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@mask_idle_by_range(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @mask_idle_by_range(i64 range(i64 0, 64) %x) sanitize_address {
  %i = and i64 %x, 63
  %at = getelementptr inbounds i16, ptr @of64, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@mask_idle_by_assumption(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @mask_idle_by_assumption(i64 %x) sanitize_address {
  %small = icmp ult i64 %x, 64
  call void @llvm.assume(i1 %small)
  %i = and i64 %x, 63
  %at = getelementptr inbounds i16, ptr @of64, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@truncation_that_claims_to_fit(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @truncation_that_claims_to_fit(i32 %x) sanitize_address {
  %b = trunc nuw i32 %x to i8
  %i = zext i8 %b to i64
  %at = getelementptr inbounds i16, ptr @of256, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@sum_that_claims_to_fit(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @sum_that_claims_to_fit(ptr %p) sanitize_address {
  %b = load i8, ptr %p, !nosanitize !{}
  %s = add nuw i8 %b, 9
  %i = zext i8 %s to i64
  %at = getelementptr inbounds i16, ptr @of256, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@claims_no_sign(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @claims_no_sign(i32 %x) sanitize_address {
  %b = trunc i32 %x to i8
  %i = zext nneg i8 %b to i64
  %at = getelementptr inbounds i16, ptr @of256, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@claims_disjoint_bits(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @claims_disjoint_bits(i64 %x, i64 %y) sanitize_address {
  %a = and i64 %x, 63
  %b = and i64 %y, 32
  %i = or disjoint i64 %a, %b
  %at = getelementptr inbounds i16, ptr @of64, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@claims_exact_shift(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @claims_exact_shift(i64 %x) sanitize_address {
  %m = and i64 %x, 127
  %i = lshr exact i64 %m, 1
  %at = getelementptr inbounds i16, ptr @of64, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@shift_of_any_size(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @shift_of_any_size(i64 %x) sanitize_address {
  %i = lshr i64 4096, %x
  %at = getelementptr inbounds i16, ptr @of256, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; These tables may not be what they seem.

; CHECK-LABEL: define {{.*}}@variable_table(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @variable_table(i64 %x) sanitize_address {
  %i = and i64 %x, 63
  %at = getelementptr inbounds i16, ptr @variable, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@weak_table(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @weak_table(i64 %x) sanitize_address {
  %i = and i64 %x, 63
  %at = getelementptr inbounds i16, ptr @weak, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@inline_table(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @inline_table(i64 %x) sanitize_address {
  %i = and i64 %x, 63
  %at = getelementptr inbounds i16, ptr @inline, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@foreign_table(
; CHECK: call {{.*}}@__sanshift_check(
; CHECK-NOT: call {{.*}}@__sanshift_check(
define i16 @foreign_table(i64 %x) sanitize_address {
  %i = and i64 %x, 63
  %at = getelementptr inbounds i16, ptr @foreign, i64 %i
  %v = load i16, ptr %at
  ret i16 %v
}

; CHECK-LABEL: define {{.*}}@asan.module_ctor(
