// Everything in Talweg's C++ library.
#pragma once

#include "talweg/error.hpp"
#include "talweg/fit.hpp"
#include "talweg/minimize.hpp"
#include "talweg/read.hpp"
#include "talweg/report.hpp"
#include "talweg/root.hpp"
#include "talweg/simulate.hpp"
