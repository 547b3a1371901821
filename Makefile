EXTENSION = parvac
MODULE_big = parvac
DATA = parvac--1.0.sql parvac--1.0--1.1.sql
PGFILEDESC = "parvac - parallel autovacuum and VACUUM on an exact cost budget"

# Not the current directory in a VPATH build.
root := $(dir $(firstword $(MAKEFILE_LIST)))
# PGXS sets this only for a server that was itself built outside its source tree.
ifneq ($(root),./)
VPATH ?= $(root)
endif
sources = $(sort $(patsubst $(root)%,%,$(wildcard $(addprefix $(root),$(1)))))

OBJS = $(patsubst %.cpp,%.o,$(call sources,src/*.cpp src/*/*.cpp src/*/*/*.cpp))
TEST_MODULES = $(patsubst %.cpp,%.so,$(call sources,test/modules/*.cpp))
DEPENDENCIES = $(OBJS:.o=.d) $(TEST_MODULES:.so=.d)

# The server's headers are system headers here, so that the warnings are about parvac alone.
PG_CPPFLAGS = -I$(root)include -isystem $(includedir_server)
PG_CXXFLAGS = -std=c++20 -fno-exceptions -fno-rtti -fvisibility=hidden -fPIC -Wextra -MMD -MP
SHLIB_LINK = -ldl -lrt -lm

# Every suite starts a server of its own, so a running one needs no parvac.
REGRESS = $(basename $(notdir $(call sources,sql/*.sql)))
REGRESS_OPTS = --temp-instance=tmp_check_regress --temp-config=$(root)test/preload.conf \
	--encoding=UTF8 --no-locale --load-extension=parvac
ISOLATION = $(basename $(notdir $(call sources,specs/*.spec)))
ISOLATION_OPTS = --temp-instance=tmp_check_iso --temp-config=$(root)test/preload.conf \
	--load-extension=parvac
TAP_TESTS = 1

EXTRA_CLEAN = $(DEPENDENCIES) $(TEST_MODULES) $(TEST_MODULES:.so=.o) tmp_check_regress build

# Nothing here is called from a query often enough to be worth inlining.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# A server built with GCC 13 or later passes on flags that earlier ones reject.
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
override CXXFLAGS := $(filter-out -fexcess-precision=%,$(CXXFLAGS))

# PGXS passes this to the C compiler only.
override CXXFLAGS += $(PROFILE)

ifdef WERROR
override CXXFLAGS += -Werror
endif

%.o: %.cpp
	@$(MKDIR_P) $(@D)
	$(CXX) $(CXXFLAGS) $(CPPFLAGS) -c -o $@ $<

# The tests load these by their path; they are never installed.
$(TEST_MODULES): %.so: %.o
	$(CC) -shared -o $@ $< $(LDFLAGS) -ldl

installcheck: export PARVAC_TEST_MODULES = $(CURDIR)/test/modules
installcheck: export PERL5LIB := $(abspath $(root)t/lib):$(PERL5LIB)
installcheck: $(TEST_MODULES)

-include $(DEPENDENCIES)
include $(wildcard $(root)test/unit/unit.mk $(root)scripts/dist.mk)
