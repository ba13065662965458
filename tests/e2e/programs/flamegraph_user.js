// Uses a flame graph as a person would, and writes what it saw into the element "seen".
{
  const frame = name => [...document.querySelectorAll('.frame')].find(
      node => node.querySelector('text').textContent == name);
  const share = name => frame(name).querySelector('rect').getBoundingClientRect().width /
      frame('all').querySelector('rect').getBoundingClientRect().width;
  const seen = {names: [...document.querySelectorAll('.frame text')].map(n => n.textContent)};

  seen.before = share('be_rude');
  frame('be_rude').dispatchEvent(new MouseEvent('click'));
  seen.zoomed = [share('be_rude'), share('ask')];
  window.dispatchEvent(new KeyboardEvent('keydown', {key: 'Escape'}));
  seen.after = share('be_rude');

  const box = document.getElementById('search');
  box.value = '^be_r';
  box.dispatchEvent(new Event('input'));
  seen.found = [...document.querySelectorAll('.found text')].map(node => node.textContent);
  seen.matched = document.getElementById('matched').textContent;

  const report = document.createElementNS(document.documentElement.namespaceURI, 'desc');
  report.id = 'seen';
  report.textContent = JSON.stringify(seen);
  document.documentElement.append(report);
}
