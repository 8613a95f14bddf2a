import { bytes, type Figure, withUnit } from "../../format.ts";

export const watts = (value: Figure) => withUnit(value, "W");
export const share = (value: Figure) => withUnit(value, "%").replace(" ", "");
export const celsius = (value: Figure) => withUnit(value, "°C");

/** The charts of a GPU. Each has one or two gauges, by their names in the API. */
export const gpuCharts: { title: string; format: (value: Figure) => string; gauges: Record<string, string> }[] = [
  { title: "Power", format: watts, gauges: { power_watts: "Power" } },
  { title: "Utilisation", format: share, gauges: { sm_percent: "SM", memory_percent: "Memory" } },
  { title: "Memory", format: bytes, gauges: { memory_used_bytes: "Used" } },
  { title: "Temperature", format: celsius, gauges: { temperature_celsius: "Temperature" } },
  {
    title: "Clocks",
    format: (value) => withUnit(value == null ? null : value / 1000, "GHz"),
    gauges: { sm_clock_mhz: "SM", memory_clock_mhz: "Memory" },
  },
  {
    title: "PCIe, per second",
    format: bytes,
    gauges: { pcie_rx_bytes_per_second: "Received", pcie_tx_bytes_per_second: "Sent" },
  },
];
