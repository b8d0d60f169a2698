; A library's shared index leads into whichever shadow the program has.
; PIPELINE: library

target triple = "x86_64-pc-linux-gnu"

declare void @free(ptr)

; CHECK-LABEL: define {{.*}}@shared(
; CHECK: load i64, ptr @__sanshift_shadow_mask
; CHECK: load i64, ptr @__sanshift_index_base
; CHECK: load volatile i64, ptr @__sanshift_poison_index
; CHECK: [[SHARED:%.*]] = phi i64
; CHECK: add i64 [[SHARED]], 2147450880
; CHECK: call void @free(
; CHECK-NOT: @__sanshift_shadow_mask
; CHECK: add i64 [[SHARED]], 2147450890
define void @shared(ptr %p) sanitize_address {
  %a = load i64, ptr %p
  call void @free(ptr null)
  %q = getelementptr i8, ptr %p, i64 80
  %b = load i64, ptr %q
  ret void
}
