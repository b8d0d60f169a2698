// Matches stack traces against the parent's rules, which stand for suppressions and for leaks that have been reported
// once.
#include "child/leaks/leaks.h"

u64 rule_step(u64 chain, u64 next) {
  chain = (chain ^ next) * RULE_FACTOR;
  return chain ^ chain >> 32;
}

static bool has_rule(u64 rule) {
  for (u64 i = 0, found; i < RULE_SLOTS && (found = block->leak_rules.slots[(rule + i) % RULE_SLOTS]); i++)
    if (found == rule)
      return true;
  return false;
}

bool is_suppressed(u32 id) {
  if (!block->leak_rules.count)
    return false;
  struct trace trace;
  trace.depth = trace.function[0] = 0;
  trace_load(id, &trace);
  u64 salt = mailbox->leak_salt, chain = salt, name = 0;
  for (const u8 *at = trace.function; *at; at++)
    name = rule_step(name, *at);
  if (name && has_rule(rule_step(rule_step(salt, RULE_ANYWHERE), rule_step(name, 0))))
    return true;
  for (u32 i = 0; i < trace.depth; i++) {
    const struct loaded *m = module_around(trace.pcs[i]);
    u64 site = m ? rule_step(m->name, trace.pcs[i] - m->bias) : 0;
    // No chain has a frame outside the modules: such a frame mostly comes from a bad frame pointer.
    if ((m && has_rule(chain = rule_step(chain, site))) || has_rule(rule_step(rule_step(salt, RULE_ANYWHERE), site)))
      return true;
  }
  return has_rule(rule_step(chain, RULE_BOTTOM));
}

bool was_suppressed(u32 id) {
  static u32 verdicts[509];
  u32 *slot = &verdicts[id % COUNT_OF(verdicts)], verdict = __atomic_load_n(slot, __ATOMIC_RELAXED);
  if (verdict / 2 != id)
    __atomic_store_n(slot, verdict = 2 * id + is_suppressed(id), __ATOMIC_RELAXED);
  return verdict % 2;
}
