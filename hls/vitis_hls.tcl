# Runs one STEP of the Makefile in Vitis HLS, with the project and its results in the current folder.
set step $::env(STEP)
set here [file dirname [file normalize [info script]]]
# Not csim/, whose stand-in would hide AMD's own hls_burst_maxi.h.
set flags "-std=c++14 -I$here -I$here/kernel -I$here/../edge_app/align/kernel -I$here/../edge_app/board/native"
set cases [lsort [glob -directory $::env(CASES) *.case]]

proc kernel_constant {name} {
    set file [open $::here/kernel/ert_kernel.h]
    set header [read $file]
    close $file
    if {![regexp "constexpr int $name = (\\d+);" $header -> value]} { error "$name is not in ert_kernel.h" }
    return $value
}

open_project -reset vitis_$step
set_top ert_kernel
add_files $here/kernel/ert_kernel.cpp -cflags $flags
add_files -tb $here/testbench.cpp -cflags $flags
open_solution -reset zcu102 -flow_target [expr {$step eq "xo" ? "vitis" : "vivado"}]
set_part xczu9eg-ffvb1156-2-e
create_clock -period 4

# The two flows have different defaults, and the driver needs one kernel.
config_interface -m_axi_addr64=true
config_interface -m_axi_max_widen_bitwidth 0
config_interface -m_axi_max_read_burst_length [kernel_constant BURST_WORDS]
config_interface -m_axi_num_read_outstanding [kernel_constant READS_IN_FLIGHT]
# The kernel issues its requests early by itself, so the scheduler need not.
config_interface -m_axi_latency 0
# Only the loops that ask for it: pipelining an outer loop would unroll everything within it.
config_compile -pipeline_loops 0

if {$step eq "vitis-csim"} {
    csim_design -O -argv [join $cases]
} else {
    csynth_design
}
switch -- $step {
    cosim { cosim_design -O -argv "--cosim [join $cases]" }
    ip { export_design -format ip_catalog }
    xo { export_design -format xo -output [file normalize ert_kernel.xo] }
}
exit
