// What nearly every folder includes, compiled once. A file still includes what it uses.

#include <algorithm>
#include <deque>
#include <filesystem>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <ranges>
#include <set>
#include <thread>
#include <unordered_map>

#include "base/codec.h"
#include "base/field.h"
#include "base/scheduler.h"
#include "base/text.h"
