// Keeps the queue up to date. Only the supervisor calls these, and only on a primary.
//
//     census of the list ──► a DatabaseWatch for each database
//     census of a database ──► its tables ──┐
//     shared statistics ────────────────────┴──► recount ──► shared queue, warnings, scheduler
//
// An idle database costs one lookup a tick. One whose counters move is recounted, and one whose
// catalogs have changed gets a new census; both only as often as their allowances permit.
#pragma once

namespace parvac::daemon
{

// About once a second.
void tick();

// Whenever the latch was set: takes in what a census or a vacuum has done, and starts the next.
void tend_workers();

// After a reload.
void note_new_settings();

// Empties the queue. The next tick starts afresh.
void forget_cluster();

} // namespace parvac::daemon
