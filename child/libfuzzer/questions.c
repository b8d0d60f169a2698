// Asks the parent whether an oracle finds a bug in an input.
#include "child/gate/gate.h"
#include "child/libfuzzer/libfuzzer.h"

volatile bool waits_for_judge;

void ask_oracles(void) {
  if (!gate_is_new(features_pattern()) && !block->request.asks_of_each_input)
    return;
  waits_for_judge = true;
  open_question(ASK_ORACLES);
  ask_parent();
  if (block->questions.oracles_found)
    die_of_finding(block->options.asan.exitcode);
  close_question();
  waits_for_judge = false;
}
