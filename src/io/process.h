#pragma once

#include <sys/resource.h>
#include <cstdint>
#include <string>

#include "base/ids.h"
#include "base/time.h"

// Facts and settings of this process as a whole.
namespace fleet::io {

// Call first in main().
void prepare_process();

// Waits for stdout and stderr to be read, unless their reader stalls, and answers `status`.
int finish_process(int status);

// What has been freed in the middle of the heap stays ours until this is called. It takes time in proportion to it.
void give_back_free_memory();

// Lets the process open as many files as the system allows.
void raise_open_file_limit();
size_t open_file_limit();
rlimit inherited_open_file_limit();
void restore_open_file_limit();  // For a child: one that uses select() breaks above 1024.

std::string environment(const char* name);  // Empty if unset.
std::string host_name();
std::string program_beside_us(const std::string& name);  // Its path, whether or not it is there.
Time wall_clock();              // For what another machine compares with its own. Unlike now(), it may jump.
Time to_wall_clock(Time time);  // From now()'s, and back. kNever stays that.
Time from_wall_clock(Time time);
uint64_t random_seed();
inline Random secure_random() { return Random::from(random_seed); }
std::string random_secret();
std::string signal_name(int signal);

}  // namespace fleet::io
