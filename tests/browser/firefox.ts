// The system's own Firefox, which Playwright drives through WebDriver BiDi.
// Playwright stays below 1.65, which needs a command that Firefox ESR 153 lacks: emulation.setMediaFeaturesOverride.
import { findProgram } from "./herd.ts";

// Firefox calls its maker's services in the background. These turn them off, and without DNS any other reaches nobody.
const firefoxUserPrefs = {
  "app.normandy.enabled": false,
  "browser.region.network.url": "",
  "browser.region.update.enabled": false,
  "browser.safebrowsing.update.enabled": false,
  "dom.push.connection.enabled": false,
  "extensions.blocklist.enabled": false,
  "extensions.systemAddon.update.enabled": false,
  "network.captive-portal-service.enabled": false,
  "network.dns.disabled": true,
  "network.proxy.type": 0,
  "network.trr.mode": 5,
  "services.settings.server": "data:,#remote-settings-dummy/v1",
  "toolkit.telemetry.server": "",
};

export const inFirefox = {
  browserName: "firefox",
  channel: "moz-firefox",
  launchOptions: {
    executablePath: findProgram("firefox-esr", "firefox"),
    firefoxUserPrefs,
    // Firefox then ends rather than connect to another host, and only then heeds `services.settings.server`.
    env: { ...process.env, MOZ_DISABLE_NONLOCAL_CONNECTIONS: "1", MOZ_CRASHREPORTER_DISABLE: "1" },
  },
} as const;
