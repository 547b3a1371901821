// From Linux 6.12 on, a task that wakes takes the core at once from one with a longer time slice.
// Unlike a higher nice value, a longer slice leaves a process its share of the core, so it cannot
// starve with a lock held, and the process may undo it.
#pragma once

namespace parvac::budget
{

// Doubles this process's time slice, or restores it. Raises no error.
void let_wakers_preempt(bool let);

} // namespace parvac::budget
