#pragma once

#include "artifacts/credentials.h"
