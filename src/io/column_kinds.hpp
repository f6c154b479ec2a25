// See io/columns.hpp.
#pragma once

#include "io/columns.hpp"
