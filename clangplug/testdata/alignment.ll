; A test of whole granules holds only for an aligned address, so that is tested
; too. llc could fold the test away, so these look at what it emits.
; PIPELINE: shadow assembly

target triple = "x86_64-pc-linux-gnu"

@words = global [8 x i64] zeroinitializer, align 8
@pointer = global ptr null
@per_thread = thread_local global [8 x i64] zeroinitializer, align 8

declare align 8 ptr @reference()

; The address is aligned by construction.

; CHECK-LABEL: rounded:
; CHECK-NOT: testb $7,
; CHECK: 2147450880
define i64 @rounded(i64 %x) sanitize_address {
  %r = and i64 %x, -8
  %p = inttoptr i64 %r to ptr
  %v = load i64, ptr %p, align 8
  ret i64 %v
}

; CHECK-LABEL: element_of_global:
; CHECK-NOT: testb $7,
; CHECK: 2147450880
define i64 @element_of_global(i64 %i) sanitize_address {
  %p = getelementptr i64, ptr @words, i64 %i
  %v = load i64, ptr %p, align 8
  ret i64 %v
}

; CHECK-LABEL: element_of_thread_local:
; CHECK-NOT: testb $7,
; CHECK: 2147450880
define i64 @element_of_thread_local(i64 %i) sanitize_address {
  %own = call align 8 ptr @llvm.threadlocal.address.p0(ptr @per_thread)
  %p = getelementptr i64, ptr %own, i64 %i
  %v = load i64, ptr %p, align 8
  ret i64 %v
}

; Its alignment is only claimed.

; CHECK-LABEL: plain:
; CHECK: testb $7,
; CHECK: 2147450880
define i64 @plain(ptr %p) sanitize_address {
  %v = load i64, ptr %p, align 8
  ret i64 %v
}

; CHECK-LABEL: this:
; CHECK: testb $7,
; CHECK: 2147450880
define i64 @this(ptr align 8 dereferenceable(8) %p) sanitize_address {
  %v = load i64, ptr %p, align 8
  ret i64 %v
}

; CHECK-LABEL: result:
; CHECK: testb $7,
; CHECK: 2147450880
define i64 @result() sanitize_address {
  %p = call align 8 ptr @reference()
  %v = load i64, ptr %p, align 8
  ret i64 %v
}

; CHECK-LABEL: loaded:
; CHECK: testb $7,
; CHECK: 2147450880
define i64 @loaded() sanitize_address {
  %p = load ptr, ptr @pointer, !align !{i64 8}
  %v = load i64, ptr %p, align 8
  ret i64 %v
}

; CHECK-LABEL: assumed:
; CHECK: testb $7,
; CHECK: 2147450880
define i64 @assumed(ptr %p) sanitize_address {
  call void @llvm.assume(i1 true) [ "align"(ptr %p, i64 8) ]
  %v = load i64, ptr %p, align 8
  ret i64 %v
}
