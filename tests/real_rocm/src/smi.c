// As much of ROCm SMI as the benches need to start. They abort if it finds no driver.
#include "core/device.h"

enum { RSMI_SUCCESS = 0, RSMI_NOT_SUPPORTED = 2 };

int rsmi_init(void) {
    return RSMI_SUCCESS;
}

int rsmi_num_monitor_devices(uint32_t *count) {
    *count = device_count();
    return RSMI_SUCCESS;
}

int rsmi_dev_pci_id_get(uint32_t index, uint64_t *id) {
    *id = (uint64_t)device_at(index)->pci_bus << 8;
    return RSMI_SUCCESS;
}

int rsmi_dev_metrics_xcd_counter_get(uint32_t index, uint16_t *count) {
    (void)index;
    *count = 1;
    return RSMI_SUCCESS;
}

int rsmi_status_string(int status, const char **text) {
    *text = status == RSMI_SUCCESS ? "success" : "not supported without a GPU";
    return RSMI_SUCCESS;
}

int rsmi_dev_gpu_clk_freq_get(void) {
    return RSMI_NOT_SUPPORTED;
}

int rsmi_dev_gpu_metrics_info_get(void) {
    return RSMI_NOT_SUPPORTED;
}
