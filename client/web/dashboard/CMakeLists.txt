add_library(fpd_dashboard STATIC)
fpd_embed(fpd_dashboard kDashboardPage index.html)
fpd_embed(fpd_dashboard kDashboardIcon icon.svg)
fpd_embed(fpd_dashboard kDashboardStyle dashboard.css)
fpd_embed(fpd_dashboard kDashboardScript api.js format.js components.js bins.js environment_view.js
          source_charts.js source_view.js main.js)
