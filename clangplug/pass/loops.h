#pragma once

#include "clangplug/pass/passes.h"

#include "llvm/Analysis/LoopInfo.h"

namespace sanshift {

// A value that is the sum of the terms and the offset in a loop's first round, and grows by the stride in each.
// It may be more than that by up to the slack. Of a narrow value, only so many low bits hold.
struct Walk {
  llvm::MapVector<llvm::Value *, uint64_t> Terms; // with their factors
  uint64_t Offset = 0, Stride = 0, Slack = 0;

  llvm::Value *first(llvm::IRBuilder<> &B) const;
  bool keepsPaceWith(const Walk &Other) const;
};

std::optional<Walk> walkOf(llvm::Value *V, const llvm::Loop &L);

} // namespace sanshift
