% Warms a simulated heater from Octave, with no packages.
%
%   fpd-server --http 127.0.0.1:8080 &
%   octave --eval "heater('http://127.0.0.1:8080')"
%
% For a server with tokens, set FPD_TOKEN.
function heater(server)
  spec = fileread(fullfile(fileparts(mfilename('fullpath')), 'heater.yaml'));
  opened = post_request(server, 'open', spec);
  session = ['?environment=http-heater&session=' opened.session.name];

  temperature = 0;
  for step = 0:19
    observation = struct('step', step, 'state', temperature);
    decision = post_request(server, ['step' session], jsonencode(observation));
    fprintf('%6.2f degrees  %6.2f %%  %s\n', temperature, decision.action, decision.status);
    temperature = 0.9 * temperature + 0.05 * decision.action;  % Simulates the plant.
  end

  post_request(server, ['close' session], '');
  fprintf('temperature %.4f\n', temperature);
end

% Octave posts only forms, so the text goes in the field `body`. To prevent cross-site request
% forgery, the server accepts a form only with one of these headers.
function response = post_request(server, path, text)
  header = {'X-Requested-With', 'Octave'};
  if ~isempty(getenv('FPD_TOKEN'))
    header = {'Authorization', ['Bearer ' getenv('FPD_TOKEN')]};
  end
  url = [regexprep(server, '/$', '') '/v1/' path];
  response = jsondecode(webwrite(url, 'body', text, weboptions('HeaderFields', header)));
  if isfield(response, 'code')
    error('fpd: %s', response.error);
  end
end
